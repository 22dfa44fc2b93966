"""Labels a whole collection from a few examples of each class: label_propagation.c, in Python."""

import argparse
from pathlib import Path

import tenon
import tenon.sparse as sp
from tenon import Tensor

DIGITS = Path(__file__).parent / "data" / "digits"
EXAMPLES_OF_EACH_CLASS, NEIGHBOURS, STEPS = 5, 10, 30


def neighbour_graph(samples: Tensor) -> sp.SparseMatrix:
    """A + A^T, where row i of A has a 1 for each of the nearest others of sample i, by cosine."""
    count = len(samples)
    rows, numbers = tenon.normalize(tenon.reshape(samples, (count, -1))), tenon.arange(count)

    def nearest_others(batch: dict[str, Tensor]) -> Tensor:
        cosines = batch["row"] @ rows.T
        cosines[tenon.arange(len(cosines)), batch["number"]] = -tenon.inf
        return tenon.topk(cosines, NEIGHBOURS).indices

    # Batches keep all count x count cosines from being in memory at once.
    nearest = tenon.Batcher({"row": rows, "number": numbers}, 256, keep_last=True).map(nearest_others)
    a = sp.from_coo(tenon.repeat(numbers, NEIGHBOURS), tenon.reshape(nearest, (-1,)), shape=(count, count))
    return a + a.T


def normalise_by_degree(w: sp.SparseMatrix) -> sp.SparseMatrix:
    """D^-1/2 W D^-1/2, where the diagonal D holds the sums of the rows of W."""
    scale = 1 / tenon.sqrt(w.sum(1))
    return sp.sp_mul_v(sp.sp_mul_v(w, scale[:, None]), scale)


def label_collection(images: Tensor, labels: Tensor) -> None:
    names, classes = tenon.unique_inverse(tenon.reshape(labels, (-1,)))
    member = tenon.one_hot(classes, len(names), dtype=tenon.bool)
    examples = member & (tenon.cumulative_sum(member, axis=0) <= EXAMPLES_OF_EACH_CLASS)
    known = tenon.any(examples, axis=1)

    graph = normalise_by_degree(neighbour_graph(images))
    scores = tenon.astype(examples, tenon.float32)
    for _ in range(STEPS):
        scores = tenon.where_rows(known, examples, graph @ scores)

    right = (tenon.argmax(scores, axis=1) == classes)[~known]
    print(f"{int(tenon.sum(right))}/{len(right)} unlabelled samples right ({float(tenon.mean(right)):.2%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="?", default=DIGITS / "images.npy", help="a file of samples")
    parser.add_argument("labels", nargs="?", default=DIGITS / "labels.npy", help="a file of their labels")
    arguments = parser.parse_args()
    label_collection(tenon.load(arguments.images), tenon.load(arguments.labels))
