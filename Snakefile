from snakemake.utils import min_version

min_version("9.27")


# By its full path: a relative one would be skipped silently under --directory.
configfile: str(workflow.current_basedir.join("config/config.yaml"))


include: "rules/common.smk"
include: "rules/ogbench.smk"


rule all:
    input:
        ogbench.caches(10),


onstart:
    planner.on_start()


onerror:
    planner.on_error()


onsuccess:
    planner.on_success()
