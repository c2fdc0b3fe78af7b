from trajcache.workflow.robotwin_plan import RobotwinPlan

robotwin = RobotwinPlan(planner)


rule robotwin:
    input:
        robotwin.stores,


rule build_robotwin_zarr:
    output:
        temp(robotwin.manifest),
    log:
        robotwin.log("build_robotwin_{task}_{episodes}"),
    wildcard_constraints:
        **robotwin.wildcards,
    conda:
        "../envs/robotwin.yaml"
    threads: robotwin.threads
    resources:
        mem_mb=robotwin.memory_mb,
        runtime=robotwin.minutes,
    params:
        job=robotwin.job,
    shell:
        "{params.job:q} build --manifest {output:q} --threads {threads} --log {log:q}"


rule publish_robotwin_zarr:
    input:
        robotwin.wanted,
    output:
        directory(robotwin.store),
    log:
        robotwin.log("publish_robotwin_{task}_{episodes}"),
    wildcard_constraints:
        **robotwin.wildcards,
    localrule: True
    conda:
        "../envs/robotwin.yaml"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        job=robotwin.job,
    shell:
        "{params.job:q} publish --manifest {input:q} --log {log:q}"
