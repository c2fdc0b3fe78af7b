from trajcache.workflow.report_plan import ReportPlan

report_page = ReportPlan(planner, workflow)


rule report:
    input:
        report_page.page,


# It reads only samples, which is quicker than a place in the queue.
rule write_report:
    input:
        report_page.other_targets,
    output:
        temp(report_page.manifest),
    log:
        report_page.log("write_report"),
    localrule: True
    conda:
        "../envs/report.yaml"
    resources:
        mem_mb=growing(1000),
        runtime=growing(15),
    params:
        job=report_page.job,
    shell:
        "{params.job:q} write --manifest {output:q} --log {log:q}"


rule publish_report:
    input:
        report_page.wanted,
    output:
        report(report_page.page, category="Caches", labels={"page": "What the caches hold"}),
    log:
        report_page.log("publish_report"),
    localrule: True
    conda:
        "../envs/report.yaml"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        job=report_page.job,
    shell:
        "{params.job:q} publish --manifest {input:q} --log {log:q}"
