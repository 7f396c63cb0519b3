# The three papers. The Snakefile takes these rules twice: as they are, and for the demos.
include: "common/shared.smk"
include: "data.smk"
include: "muml.smk"
include: "audit.smk"
include: "apml.smk"
include: "musicnet.smk"
include: "node.smk"
