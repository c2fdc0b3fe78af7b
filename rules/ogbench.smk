# Snakemake deletes a job's outputs before it starts. So a cache is the output of a last job that only renames finished
# files, and nothing that can fail costs an earlier cache.

from trajcache.ogbench.names import ARRAYS_STEM_PATTERN, DATASET_STEM_PATTERN
from trajcache.workflow.ogbench_plan import BUDGET_PATTERN, BUILD_PATTERN, OgbenchPlan

ogbench = OgbenchPlan(planner, CHECKOUT / "envs" / "ogbench.yaml")


wildcard_constraints:
    budget=BUDGET_PATTERN,


rule ogbench:
    input:
        ogbench.caches(*planner.config.ogbench.budgets),
        ogbench.datasets(),


rule ogbench_datasets:
    input:
        ogbench.only_datasets,


rule download_ogbench:
    output:
        ogbench.download,
    log:
        ogbench.log("download_{file}"),
    wildcard_constraints:
        file=BUILD_PATTERN,
    localrule: True
    conda:
        "../envs/ogbench.yaml"
    resources:
        downloads=1,
        mem_mb=500,
        runtime=growing(600),
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} download --log {log:q}"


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
        mem_mb=ogbench.states_memory,
        runtime=ogbench.states_minutes,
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
        ancient(ogbench.pixel_episodes),
    output:
        plan=temp(ogbench.pack["plan"]),
        states=temp(ogbench.pack["states"]),
        meta=temp(ogbench.pack["meta"]),
    log:
        ogbench.log("check_pixels_{build}"),
    wildcard_constraints:
        build=BUILD_PATTERN,
    conda:
        "../envs/ogbench.yaml"
    resources:
        mem_mb=ogbench.check_memory,
        runtime=ogbench.check_minutes,
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} pack --plan {output.plan:q} --log {log:q}"


# Its real product is the pieces, which are no Snakemake output: they outlive a failed job and serve every budget.
rule render_pixels:
    input:
        plan=ogbench.pack["plan"],
        states=ogbench.pack["states"],
        gpu=ogbench.if_gpu,
    output:
        temp(ogbench.receipt),
    log:
        ogbench.log("render_pixels_{build}_{part}_of_{parts}"),
    wildcard_constraints:
        build=BUILD_PATTERN,
        part=r"\d+",
        parts=r"\d+",
    conda:
        "../envs/ogbench.yaml"
    threads: planner.all_cores()
    resources:
        mem_mb=ogbench.render_memory,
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
        ogbench.log("assemble_pixels_{build}"),
    wildcard_constraints:
        build=BUILD_PATTERN,
    conda:
        "../envs/ogbench.yaml"
    resources:
        mem_mb=ogbench.assemble_memory,
        runtime=ogbench.assemble_minutes,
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
        ogbench.log("publish_pixels/{stem}"),
    wildcard_constraints:
        stem=ARRAYS_STEM_PATTERN,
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


rule publish_dataset:
    input:
        ogbench.wanted_pixels,
    output:
        ogbench.dataset,
    log:
        ogbench.log("publish_dataset/{stem}"),
    wildcard_constraints:
        stem=DATASET_STEM_PATTERN,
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
