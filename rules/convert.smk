from trajcache.workflow.convert_plan import ConvertPlan

convert = ConvertPlan(planner, workflow, ogbench)


rule convert_episodes:
    input:
        convert.sources,
    output:
        temp(convert.manifest),
    log:
        convert.log("convert/{conversion}"),
    wildcard_constraints:
        **convert.wildcards,
    conda:
        "../envs/convert.yaml"
    threads: convert.threads
    resources:
        mem_mb=convert.memory_mb,
        runtime=convert.minutes,
    params:
        job=convert.job,
    shell:
        "{params.job:q} convert --manifest {output:q} --threads {threads} --log {log:q}"


rule publish_conversion:
    input:
        convert.wanted,
    output:
        directory(convert.output),
    log:
        convert.log("publish_conversion/{conversion}"),
    wildcard_constraints:
        **convert.wildcards,
    localrule: True
    conda:
        "../envs/convert.yaml"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        job=convert.job,
    shell:
        "{params.job:q} publish --manifest {input:q} --log {log:q}"
