"""Compiled correlation of sparse templates with feature maps."""

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices

TERM_GROUP_SIZE = 4  # terms that are accumulated in one pass over the buffer


@compile_function(fastmath=True)
def correlate_templates(
    features: Array, offsets: Indices, weights: Array, buffer: Array, max_responses: Array, template_indices: Indices
) -> None:
    """Update `max_responses` and `template_indices` at each cell of the flattened maps `features`.

    The response of template t at cell i is `Σⱼ weights[t, j] · features[i + offsets[t, j]]`, where the number of terms
    is a multiple of `TERM_GROUP_SIZE`. Cells are processed in blocks of `len(buffer)`, which fit in the cache.
    """
    for block_start in range(0, len(max_responses), len(buffer)):
        block_size = min(len(buffer), len(max_responses) - block_start)
        for template_index in range(len(offsets)):
            starts, factors = offsets[template_index], weights[template_index]
            for index in range(block_size):
                buffer[index] = 0
            for term in range(0, len(starts), TERM_GROUP_SIZE):
                a, b = features[block_start + starts[term] :], features[block_start + starts[term + 1] :]
                c, d = features[block_start + starts[term + 2] :], features[block_start + starts[term + 3] :]
                wa, wb, wc, wd = factors[term], factors[term + 1], factors[term + 2], factors[term + 3]
                for index in range(block_size):
                    buffer[index] += wa * a[index] + wb * b[index] + wc * c[index] + wd * d[index]
            for index in range(block_size):
                if buffer[index] > max_responses[block_start + index]:
                    max_responses[block_start + index] = buffer[index]
                    template_indices[block_start + index] = template_index
