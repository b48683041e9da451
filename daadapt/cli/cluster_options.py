"""The options that the clustering verbs share."""

import click

model_option = click.option(
    "--model",
    metavar="MODEL",
    help="Compare vectors through this PLDA model. Ours is first recentred on VECTORS.",
)
num_clusters_option = click.option(
    "--num-clusters", type=click.IntRange(1), help="Stop at this many clusters."
)
save_dendrogram_option = click.option(
    "--save-dendrogram",
    metavar="FILE",
    help="Also write every merge to FILE, for `cluster-ahc --from-dendrogram` to cut again.",
)
