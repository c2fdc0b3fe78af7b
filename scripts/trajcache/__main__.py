from trajcache.cli import main

main()
