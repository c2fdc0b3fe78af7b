from trajcache.workflow.atari_plan import AtariPlan

atari = AtariPlan(planner, workflow)


rule atari:
    input:
        atari.selection(),


for game in atari.games:

    rule:
        name:
            f"atari_{game}"
        input:
            atari.selection(game),


rule atari_sample:
    input:
        atari.samples,


rule play_atari_sample:
    output:
        atari.played,
    log:
        atari.log("play_atari_sample/{game}"),
    wildcard_constraints:
        **atari.wildcards,
    conda:
        "../envs/atari-sample.yaml"
    resources:
        mem_mb=growing(1500 + planner.config.atari.sample_transitions // 300),
        runtime=growing(10 + planner.config.atari.sample_transitions // 4000),
    params:
        job=atari.job,
    shell:
        "{params.job:q} play --log {log:q}"


# A download takes no core from the conversions, so that the two overlap.
rule download_atari_shard:
    output:
        temp(touch(atari.downloaded)),
    log:
        atari.log("download_atari_shard/{shard}"),
    wildcard_constraints:
        **atari.wildcards,
    localrule: True
    conda:
        "../envs/atari.yaml"
    threads: 0
    resources:
        downloads=1,
        mem_mb=300,
        runtime=atari.minutes,
    params:
        job=atari.job,
    shell:
        "{params.job:q} download --log {log:q}"


rule convert_atari_shard:
    input:
        ancient(atari.shard_file),
    output:
        temp(atari.manifest),
    log:
        atari.log("convert_atari_shard/{shard}"),
    wildcard_constraints:
        **atari.wildcards,
    conda:
        "../envs/atari.yaml"
    threads: atari.threads
    resources:
        mem_mb=atari.memory_mb,
        runtime=atari.minutes,
    params:
        job=atari.job,
    shell:
        "{params.job:q} convert --manifest {output:q} --threads {threads} --log {log:q}"


rule publish_atari_shard:
    input:
        atari.wanted,
    output:
        atari.file,
    log:
        atari.log("publish_atari_shard/{shard}"),
    wildcard_constraints:
        **atari.wildcards,
    localrule: True
    conda:
        "../envs/atari.yaml"
    resources:
        mem_mb=300,
        runtime=5,
    params:
        job=atari.job,
    shell:
        "{params.job:q} publish --manifest {input:q} --log {log:q}"


# It also writes down which shards the batch has, which a job on a cluster could not work out again.
rule download_atari_batch:
    input:
        ancient(atari.earlier_batch),
    output:
        temp(atari.batch_list),
    log:
        atari.log("download_atari_batch/{shard}+{size}"),
    wildcard_constraints:
        **atari.wildcards,
    localrule: True
    conda:
        "../envs/atari.yaml"
    threads: 0
    resources:
        downloads=1,
        mem_mb=300,
        runtime=atari.minutes,
    params:
        job=atari.job,
        batch=atari.batch_shards,
    shell:
        "{params.job:q} download-batch --batch {params.batch:q} --list {output:q} --log {log:q}"


# Its real product is the HDF5 files, which are no Snakemake output: each is published as it is finished.
rule convert_atari_batch:
    input:
        atari.batch_list,
    output:
        touch(atari.batch_receipt),
    log:
        atari.log("convert_atari_batch/{shard}+{size}"),
    wildcard_constraints:
        **atari.wildcards,
    conda:
        "../envs/atari.yaml"
    threads: atari.threads
    resources:
        mem_mb=atari.memory_mb,
        runtime=atari.minutes,
    params:
        job=atari.job,
    shell:
        "{params.job:q} convert-batch --list {input:q} --threads {threads} --log {log:q}"
