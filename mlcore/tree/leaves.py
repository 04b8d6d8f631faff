"""What a node predicts as a leaf."""

import numpy as np

from mlcore.compiling import helper
from mlcore.tree.nodes import NodeSums
from mlcore.tree.targets import Targets
from mlcore.tree.vectors import Vectors, write_vector_leaf
from mlcore.tree.workspace import Workspace


@helper
def make_leaf(
    node: np.ndarray,
    sums: NodeSums,
    targets: Targets,
    vectors: Vectors | None,
    hard_voting: bool,
    work: Workspace,
    outputs: np.ndarray,
    n_outputs: int,
) -> int:
    """Make `node` a leaf, as `layout` describes. Returns the tree's new `n_outputs`.

    `work` must still hold the node's rows, as `load_node` left them.
    """
    own_outputs = outputs[n_outputs:]
    # Even with `vectors`, the classes of a single target go to `_write_outputs`, since only that
    # function handles class weights and hard voting.
    if vectors is not None and not vectors.targets.is_single_classification:
        n_written = write_vector_leaf(sums, vectors, own_outputs)
    else:
        total = work.search.members.total
        n_written = _write_outputs(
            sums, targets, hard_voting, total, work.classes.of_slot, own_outputs
        )
    # The fields are named for a branch. A leaf reuses them for other things.
    node["feature"] = -n_written  # the negative sign marks a leaf
    node["link"] = n_outputs  # the index of the leaf's first output
    node["threshold"] = sums.weight
    return n_outputs + n_written


@helper
def _write_outputs(
    node: NodeSums,
    targets: Targets,
    hard_voting: bool,
    total: np.ndarray,
    labels: np.ndarray,
    outputs: np.ndarray,
) -> int:
    """Write the leaf's mean, class shares or winning class. Returns the number of outputs.

    A *slot* is a class that occurs in the node. `total` and `labels` hold each slot's weight and
    class label.
    """
    if isinstance(node.mean, float):  # regression
        outputs[0]["column"] = 0
        outputs[0]["value"] = node.mean * targets.unit
        return 1

    # A leaf's outputs add up to its `vote`, which is 1 without class weights. Class weights change
    # the shares in a mixed leaf, but not in a small leaf of one class, so they also scale the vote.
    # The vote is a mean over the rows: one counts as `relative_class_weight`, and each other as 1.
    # So the scaling fades as the leaf gets more rows.
    weight_without_class_weights = float(node.n_drawn)
    if len(targets.row_weight):  # the array is empty unless rows have weights of their own
        weight_without_class_weights = 0.0
        for slot in range(node.n_slots):
            weight_without_class_weights += total[slot] / targets.class_weight[labels[slot]]
    mean_class_weight = node.weight / weight_without_class_weights
    least_class_weight = targets.unit
    relative_class_weight = mean_class_weight / least_class_weight
    vote = 1 + (relative_class_weight - 1) / node.n_drawn

    if hard_voting:
        winner = 0
        for slot in range(node.n_slots):
            lead = total[slot] - total[winner]
            if lead > 0 or (lead == 0 and labels[slot] < labels[winner]):
                winner = slot
        outputs[0]["column"] = labels[winner]
        outputs[0]["value"] = vote
        return 1

    for slot in range(node.n_slots):
        outputs[slot]["column"] = labels[slot]
        outputs[slot]["value"] = vote * total[slot] / node.weight
    return node.n_slots
