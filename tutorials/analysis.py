# %% [markdown]
# # A morphometric study, from outlines to statistics
#
# Did the head shields of trilobites change between geological periods, beyond what their size explains? This tutorial
# starts from files: a directory with one outline a file, a table of landmarks, and a table of the specimens.

# %%
import tempfile
from collections import Counter
from pathlib import Path

import matplotlib.pyplot as plt

import shapemodel as sm

trilobites = sm.datasets.load_trilobites()
# Thirteen specimens have no scale. They are in pixels, and would distort any analysis of size.
scaled_ids = [name for name, shape in trilobites.shapes.items() if shape.radius < 50]
ids = [
    name
    for period in ("Cambrian", "Ordovician", "Carboniferous")
    for name in [name for name in scaled_ids if trilobites.periods.get(name) == period][:25]
]
print(Counter(trilobites.periods[name] for name in ids))

temporary_directory = tempfile.TemporaryDirectory()
directory = Path(temporary_directory.name)
sm.write_shapes(directory / "outlines", {name: trilobites.shapes[name] for name in ids})
sm.write_landmarks(directory / "landmarks.csv", {name: trilobites.landmarks[name] for name in ids})
rows = [f"{name}\t{trilobites.periods[name]}\t{trilobites.genera.get(name, name)}" for name in ids]
(directory / "specimens.tsv").write_text("\n".join(["shape\tperiod\tgenus", *rows]), encoding="utf-8")

# %% [markdown]
# ## Morphospace
#
# Build a model, and score its examples. Inspect any outlier before you go on: it may be a digitising error.

# %%
shapes = sm.read_shapes(directory / "outlines", closed=True)
model = sm.build_model(shapes, landmarks=sm.read_landmarks(directory / "landmarks.csv"))
scores = sm.scores(model)
table = sm.read_specimen_table(directory / "specimens.tsv")
print(scores)
sm.plot.morphospace(scores, table["period"], names=scores.outliers)

# %% [markdown]
# ## Size and period in one model
#
# The periods may differ in size, and shape changes with size (allometry). Type II sums of squares test each term after
# the other. The interaction tests whether allometry differs between periods. Specimens of one genus in one period are
# not independent, so they count as one of the `individuals`, as would repeated scans of a bone or leaves of a plant.

# %%
genera = sm.read_groups(directory / "specimens.tsv", "genus+period")
options = {"individuals": genera, "permutations": 999}
print(sm.fit_linear_model(scores, "log(size) * period", table, ss_type="II", **options))
sm.plot.regression(sm.regress(scores, **options), table["period"])

# %% [markdown]
# ## Which periods differ, and where
#
# The model with a common slope compares the periods at equal size. Disparity is the variance of shape within a period.
# The per-point test controls the family-wise error rate over all points of the outline.

# %%
anova = sm.fit_linear_model(scores, "log(size) + period", table, ss_type="II", **options)
means = sm.compare_means(anova, "period")
print(means, sm.compare_disparity(anova, "period"), sep="\n\n")
sm.plot.overlay(
    {name: scores.create_shape(mean) for name, mean in means.estimates.items()},
    {name: name for name in means.estimates},
)
sm.plot.effect_map(sm.map_effect(anova, "period"))

# %% [markdown]
# ## Does shape predict the period?
#
# A significant difference between means does not imply that single specimens can be classified.
# Cross-validation measures that, here on size-corrected shapes.

# %%
corrected = sm.scores(sm.build_model(anova.remove_effects("log(size)"), pca=True))
classification = sm.classify(corrected, table["period"], individuals=genera)
print(classification)
sm.plot.canonical_scores(classification)

# %% [markdown]
# ## Files for a paper
#
# `export_model` writes the mean, the modes and the Procrustes coordinates. The commands do the whole study:
#
# ```sh
# shapemodel build outlines --closed --landmarks landmarks.csv --individuals specimens.tsv:genus+period -o model.npz
# shapemodel scores model.npz -o scores.csv
# shapemodel anova model.npz --data specimens.tsv --formula "log(size) + period" --ss-type II \
#     --pairwise period --map period --remove "log(size)" -o anova.csv --report anova.html
# shapemodel build anova-corrected --closed --corresponded --pca -o corrected.npz
# shapemodel classify corrected.npz --groups specimens.tsv:period --individuals specimens.tsv:genus+period -o lda
# shapemodel export model.npz -o exported
# ```

# %%
sm.export_model(directory / "exported", model, mode_count=3)
print(*sorted(path.name for path in (directory / "exported").glob("[!.]*")))
temporary_directory.cleanup()
plt.show()
