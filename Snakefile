# By its full path: a relative one would be skipped silently under --directory.
configfile: str(workflow.current_basedir.join("config/config.yaml"))


include: "rules/workflow.smk"


rule all:
    input:
        default_targets,
