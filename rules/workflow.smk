# The whole workflow, for the checkout's Snakefile and for those that `trajcache init` writes.

from snakemake.utils import min_version

min_version("9.27")


include: "common.smk"
include: "ogbench.smk"
include: "atari.smk"
include: "robotwin.smk"
include: "lerobot.smk"
include: "convert.smk"
include: "report.smk"


default_targets = ogbench.caches(10)


rule clean:
    input:
        planner.no_other_run,
    log:
        WORK_FOLDER / "clean.log",
    localrule: True
    run:
        print(clean(planner.config))


onstart:
    planner.on_start()


onerror:
    planner.on_error()


onsuccess:
    planner.on_success()
