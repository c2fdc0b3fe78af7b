from trajcache.workflow.lerobot_plan import NAME_PATTERN, RETURNS_PATTERN, LerobotPlan

lerobot = LerobotPlan(planner, workflow)


wildcard_constraints:
    lerobot_dataset=NAME_PATTERN,
    returns_file=RETURNS_PATTERN,


rule lerobot:
    input:
        lerobot.everything,


# It succeeds whatever it finds. The dataset is no input: the sidecar, not a date, tells whether it has changed.
rule audit_dataset:
    output:
        temp(lerobot.audit_manifest),
    log:
        lerobot.log("audit_{lerobot_dataset}"),
    conda:
        "../envs/lerobot-audit.yaml"
    threads: planner.all_cores()
    resources:
        mem_mb=lerobot.audit_megabytes,
        runtime=lerobot.audit_minutes,
    params:
        job=lerobot.job,
    shell:
        "{params.job:q} audit --manifest {output:q} --threads {threads} --log {log:q}"


rule publish_audit:
    input:
        lerobot.wanted_audit,
    output:
        lerobot.audit,
    log:
        lerobot.log("publish_audit_{lerobot_dataset}"),
    localrule: True
    conda:
        "../envs/lerobot-audit.yaml"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        job=lerobot.job,
    shell:
        "{params.job:q} publish-audit --manifest {input:q} --log {log:q}"


rule pass_audit:
    input:
        lerobot.wanted_gate,
        ancient(lerobot.before_gates),
    output:
        lerobot.gate,
    log:
        lerobot.log("pass_audit_{lerobot_dataset}"),
    localrule: True
    conda:
        "../envs/lerobot-audit.yaml"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        job=lerobot.job,
    shell:
        "{params.job:q} gate --log {log:q}"


rule compute_returns:
    output:
        temp(lerobot.returns_manifest),
    log:
        lerobot.log("compute_returns/{lerobot_dataset}/{returns_file}"),
    conda:
        "../envs/lerobot-audit.yaml"
    resources:
        mem_mb=growing(1000),
        runtime=lerobot.table_minutes,
    params:
        job=lerobot.job,
    shell:
        "{params.job:q} returns --manifest {output:q} --log {log:q}"


rule publish_returns:
    input:
        lerobot.wanted_returns,
    output:
        lerobot.returns,
    log:
        lerobot.log("publish_returns/{lerobot_dataset}/{returns_file}"),
    localrule: True
    conda:
        "../envs/lerobot-audit.yaml"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        job=lerobot.job,
    shell:
        "{params.job:q} publish-returns --manifest {input:q} --log {log:q}"


# One job, like the gate: the record of an earlier pass must not outlive a probe that fails.
rule probe_dataset:
    input:
        lerobot.wanted_probe,
    output:
        lerobot.probe,
    log:
        lerobot.log("probe_{lerobot_dataset}"),
    conda:
        "../envs/lerobot.yaml"
    threads: lerobot.probe_threads
    resources:
        mem_mb=lerobot.probe_megabytes,
        runtime=lerobot.probe_minutes,
    params:
        job=lerobot.job,
    shell:
        "{params.job:q} probe --log {log:q}"
