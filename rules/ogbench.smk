# Snakemake deletes a job's outputs before it starts, so a job of its own checks the input first: bad input then costs
# no earlier cache.


rule ogbench:
    input:
        ogbench.caches(*planner.config.ogbench.budgets),


rule collect_episodes:
    output:
        ogbench.collected_subset,
    log:
        ogbench.log("collect_b{budget}"),
    wildcard_constraints:
        budget=BUDGET_PATTERN,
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


rule check_states:
    input:
        ancient(ogbench.state_episodes),
    output:
        temp(touch(ogbench.state_checked)),
    log:
        ogbench.log("check_states_b{budget}"),
    wildcard_constraints:
        budget=BUDGET_PATTERN,
    conda:
        "../envs/ogbench.yaml"
    resources:
        mem_mb=growing(1000),
        runtime=growing(15),
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} check-states --log {log:q}"


rule build_states:
    input:
        ogbench.state_checked,
    output:
        ogbench.state,
    log:
        ogbench.log("build_states_b{budget}"),
    wildcard_constraints:
        budget=BUDGET_PATTERN,
    conda:
        "../envs/ogbench.yaml"
    resources:
        mem_mb=growing(1000),
        runtime=growing(15),
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} write-states --log {log:q}"


rule check_pixels:
    input:
        ancient(ogbench.pixel_episodes),
    output:
        plan=temp(ogbench.pack["plan"]),
        qpos=temp(ogbench.pack["qpos"]),
        meta=temp(ogbench.pack["meta"]),
    log:
        ogbench.log("check_pixels_b{budget}"),
    wildcard_constraints:
        budget=BUDGET_PATTERN,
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
        budget=BUDGET_PATTERN,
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
        "{params.job:q} render --plan {input.plan:q} --part {wildcards.part} {wildcards.parts}"
        " --threads {threads} --log {log:q}"


rule assemble_pixels:
    input:
        plan=ogbench.pack["plan"],
        meta=ogbench.pack["meta"],
        receipts=ogbench.receipts,
    output:
        ogbench.pixels,
    log:
        ogbench.log("assemble_pixels_b{budget}"),
    wildcard_constraints:
        budget=BUDGET_PATTERN,
    conda:
        "../envs/ogbench.yaml"
    resources:
        mem_mb=growing(1000),
        runtime=lambda wildcards, attempt: attempt * (10 + int(wildcards.budget) // 500),
    params:
        job=ogbench.job,
    shell:
        "{params.job:q} assemble --plan {input.plan:q} --log {log:q}"
