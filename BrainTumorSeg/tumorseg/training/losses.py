"""Training losses. Tensors are (example, output, k, j, i); weights are (example, output)."""

from torch import Tensor
from torch.nn.functional import avg_pool3d, binary_cross_entropy_with_logits, cross_entropy

VOXELS = (2, 3, 4)
SUPERVISED_LEVELS = 3


def dice_and_cross_entropy(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """Dice over the batch punishes false lesions; Dice per example keeps small ones in sight."""
    entropy = binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(VOXELS)
    predicted, size = logits.sigmoid(), truth.sum(VOXELS)
    overlap = 2 * (predicted * truth).sum(VOXELS) * weights
    total = (predicted.sum(VOXELS) + size) * weights
    batch_dice = ((overlap.sum(0) + 1) / (total.sum(0) + 1)).mean()
    counted = weights * (size > 1e-4 * truth[0, 0].numel())
    example_miss = ((1 - overlap / (total + 1)) * counted).sum() / counted.sum().clamp(min=1)
    return (entropy * weights).mean() + (1 - batch_dice + example_miss) / 2


def deeply_supervised(pyramid: list[Tensor], truth: Tensor, weights: Tensor) -> Tensor:
    """Each coarser head counts half as much as the one before."""
    terms = []
    for level, logits in enumerate(pyramid[:SUPERVISED_LEVELS]):
        if level:
            truth = avg_pool3d(truth, truth.shape[-1] // logits.shape[-1])
        terms.append(dice_and_cross_entropy(logits.float().contiguous(), truth, weights) / 2**level)
    return sum(terms[1:], terms[0]) / sum(2.0**-level for level in range(len(terms)))


def vote_of_the_brain(logits: Tensor, brain: Tensor, classes: Tensor) -> Tensor:
    """Cross-entropy of the logits averaged over the brain."""
    vote = (logits.float() * brain).sum(VOXELS) / brain.sum(VOXELS).clamp(min=1)
    return cross_entropy(vote, classes, label_smoothing=0.02)
