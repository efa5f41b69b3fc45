# %% [markdown]
# # Build a model from curves
#
# The complete workflow: find the correspondence of a set of outlines, build a model, and predict a new specimen's
# outline from a few landmarks. The outlines are the bundled trilobite head shields.

# %%
import shapemodel as sm

shapes, landmarks, *_ = sm.datasets.load_trilobites()
training_ids = list(shapes)[::5]
new_id = list(shapes)[101]

# %% [markdown]
# Typical input is a directory with one CSV file per outline, and one table of landmarks. The first two lines write
# example files; with your data, start at the next two.

# %%
sm.write_shapes("outlines", {name: shapes[name] for name in training_ids})
sm.write_landmarks("landmarks.csv", {name: landmarks[name] for name in training_ids})

outlines = sm.read_shapes("outlines", closed=True)
outline_landmarks = sm.read_landmarks("landmarks.csv")

# %% [markdown]
# Outlines may have any start point, direction and pose. `correspond` finds the points that minimise the description
# length of the set. Landmarks are optional; they anchor the warps, and become named points of the model.

# %%
correspondence = sm.correspond(outlines, landmarks=outline_landmarks, progress=True)
sm.plot.correspondence(outlines, correspondence).figure.savefig("correspondence.png")

# %% [markdown]
# The model is a Gaussian process: a mean shape, and modes of variation with standard normal coefficients.

# %%
model = sm.build_model(correspondence)
print(model)
sm.plot.modes(model).figure.savefig("modes.png")
sm.plot.samples(model, rng=0).figure.savefig("samples.png")
sm.save_model("trilobites.npz", model)

# %% [markdown]
# Fit the model to the landmarks of a held-out specimen. Its pose, its size and the landmark noise are inferred
# together with its shape.

# %%
posterior = sm.fit(model, sm.LandmarkLikelihood(landmarks[new_id]), rng=0)
print(posterior)
sm.plot.posterior(posterior, truth=shapes[new_id]).figure.savefig("fit.png")

# %% [markdown]
# Any measurement of the shape has a credible interval.

# %%
lower, upper = posterior.interval("area", 0.9)
print(f"With probability 0.9 the area is between {lower:.3g} and {upper:.3g}")
