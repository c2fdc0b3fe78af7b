# Snakemake deletes a job's outputs before it starts. So a cache is the output of a last job that only renames finished
# files, and nothing that can fail costs an earlier cache.

from trajcache.workflow.ogbench_plan import BUDGET_PATTERN, OgbenchPlan

ogbench = OgbenchPlan(planner, CHECKOUT / "envs" / "ogbench.yaml")


wildcard_constraints:
    budget=BUDGET_PATTERN,


rule ogbench:
    input:
        ogbench.caches(*planner.config.ogbench.budgets),


rule collect_episodes:
    output:
        ogbench.collected_subset,
    log:
        ogbench.log("collect_b{budget}"),
    conda:
        "../envs/ogbench.yaml"
    threads: planner.all_cores()
    resources:
        mem_mb=per_thread(800),
        runtime=lambda wildcards, threads, attempt: attempt * (10 + int(wildcards.budget) // 100 // threads),
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} collect --threads {threads} --log {log:q}"


rule build_states:
    input:
        ancient(ogbench.episodes),
    output:
        temp(ogbench.state_manifest),
    log:
        ogbench.log("build_states_b{budget}"),
    conda:
        "../envs/ogbench.yaml"
    resources:
        mem_mb=growing(1000),
        runtime=growing(15),
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} build-states --manifest {output:q} --log {log:q}"


rule publish_states:
    input:
        ogbench.wanted_states,
    output:
        ogbench.state,
    log:
        ogbench.log("publish_states_b{budget}"),
    localrule: True
    conda:
        "../envs/ogbench.yaml"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} publish-states --manifest {input:q} --log {log:q}"


rule check_pixels:
    input:
        ancient(ogbench.episodes),
    output:
        plan=temp(ogbench.pack["plan"]),
        qpos=temp(ogbench.pack["qpos"]),
        meta=temp(ogbench.pack["meta"]),
    log:
        ogbench.log("check_pixels_b{budget}"),
    conda:
        "../envs/ogbench.yaml"
    resources:
        mem_mb=growing(1500),
        runtime=growing(15),
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} pack --plan {output.plan:q} --log {log:q}"


# Its real product is the pieces, which are no Snakemake output: they outlive a failed job and serve every budget.
rule render_pixels:
    input:
        plan=ogbench.pack["plan"],
        qpos=ogbench.pack["qpos"],
    output:
        temp(ogbench.receipt),
    log:
        ogbench.log("render_pixels_b{budget}_{part}_of_{parts}"),
    wildcard_constraints:
        part=r"\d+",
        parts=r"\d+",
    conda:
        "../envs/ogbench.yaml"
    threads: planner.all_cores()
    resources:
        mem_mb=per_thread(1500),
        runtime=ogbench.render_minutes,
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} render --plan {input.plan:q} --threads {threads} --log {log:q}"


rule assemble_pixels:
    input:
        plan=ogbench.pack["plan"],
        meta=ogbench.pack["meta"],
        receipts=ogbench.receipts,
    output:
        temp(ogbench.pixel_manifest),
    log:
        ogbench.log("assemble_pixels_b{budget}"),
    conda:
        "../envs/ogbench.yaml"
    resources:
        mem_mb=growing(1000),
        runtime=lambda wildcards, attempt: attempt * (10 + int(wildcards.budget) // 500),
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} assemble --plan {input.plan:q} --manifest {output:q} --log {log:q}"


rule publish_pixels:
    input:
        ogbench.wanted_pixels,
    output:
        ogbench.pixels,
    log:
        ogbench.log("publish_pixels_b{budget}"),
    localrule: True
    conda:
        "../envs/ogbench.yaml"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} publish-pixels --manifest {input:q} --log {log:q}"
