# %% [markdown]
# # Design a prior from kernels
#
# With one shape and no examples, a model is defined by prior knowledge of how the shape varies. This tutorial
# encodes that knowledge for a leaf, one kernel at a time, and then conditions on two measured points.

# %%
import matplotlib.pyplot as plt
import numpy as np

import shapemodel as sm
from shapemodel import kernels

angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
outline = np.column_stack([24 * np.sin(angles) * (1 - 0.45 * np.cos(angles)), 50 * np.cos(angles)])
leaf = sm.Shape.curve(outline, closed=True)  # in millimetres, with the midrib along y

# %% [markdown]
# A Gaussian kernel has two parameters, both in the shape's units: points much closer than `length` move together, and
# `deviation` is the standard deviation of their displacement.

# %%
smooth = kernels.Gaussian(length=40, deviation=4)

# %% [markdown]
# These leaves vary more in width than in length, and their two sides are nearly mirror images.

# %%
anisotropic = kernels.anisotropic(smooth, [1.5, 0.5])
symmetric = kernels.mirror_symmetric(anisotropic, normal=(1, 0), symmetry=0.98)

# %% [markdown]
# Their margin is wavy, but only towards the tip. `Outer` of a function with one value per point scales the deformations
# of the kernel that it multiplies, and a sum has the deformations of both its terms.


# %%
def compute_tip_weight(points):
    return 1 / (1 + np.exp((10 - points[:, 1]) / 5))


wavy = symmetric + kernels.Outer(compute_tip_weight) * kernels.Gaussian(length=4, deviation=1.2)

# %% [markdown]
# `prior_model` expands a kernel into modes. Fine detail has little variance, so retain 99.9% of the total.

# %%
kernels_by_title = {"Smooth": smooth, "Varying in width": anisotropic, "Symmetric": symmetric, "Wavy tip": wavy}
landmarks = {"tip": leaf.points[0], "side": leaf.points[60]}
models = {
    title: sm.prior_model(leaf, kernel, share=0.999, landmarks=landmarks) for title, kernel in kernels_by_title.items()
}
print(models["Wavy tip"])

# %% [markdown]
# Conditioning on measured points gives a posterior model. By symmetry, a point on the right constrains the left side.

# %%
measured = {"tip": (0, 53), "side": (34, -15)}
models["Posterior of two points"] = models["Wavy tip"].posterior(measured, noise=0.3)
for title in ("Wavy tip", "Posterior of two points"):
    print(f"{title}: the left side varies by {np.sqrt(models[title].pointwise_variance[140]):.1f} mm")

# %% [markdown]
# Check a prior by its samples: each should be a plausible leaf.

# %%
figure, panels = plt.subplots(1, len(models), figsize=(13, 4), sharex=True, sharey=True, layout="constrained")
for panel, (title, model) in zip(panels, models.items(), strict=True):
    panel.fill(*leaf.points.T, color="0.9")
    for shape in model.sample(4, rng=1):
        panel.plot(*shape.points[[*range(len(shape)), 0]].T, linewidth=1.2)
    panel.set(title=f"{title} ({model.rank} modes)", aspect="equal", xlabel="mm")
panels[-1].plot(*np.transpose(list(measured.values())), "ko")
figure.savefig("kernels.png")
