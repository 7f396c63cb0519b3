# The settings and input functions of data.smk.
from replication.corpora import layouts


def tokens_of(name, encoding):
    """An input function for the token file of a published or a bundled corpus."""
    if f"{name}.{encoding}" in PINS:
        return lambda wildcards: f"results/tokens/{name}.{encoding}.npz"
    return result("encode_bundled", name=name, encoding=encoding)


def bundled(wildcards):
    if wildcards.name not in config["bundled"]:
        raise EncoreError(f"{wildcards.name} is neither a published data set nor under `bundled`")
    return config["bundled"][wildcards.name]
