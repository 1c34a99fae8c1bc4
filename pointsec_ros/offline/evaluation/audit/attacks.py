"""The attacks. Each gets the same code and the same knowledge against either view."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator
from scipy import stats
from scipy.linalg import orthogonal_procrustes

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.offline.evaluation import learners
from pointsec_ros.offline.evaluation.audit import scores
from pointsec_ros.offline.evaluation.audit.capture import Truth, View
from pointsec_ros.offline.evaluation.audit.scores import Score

LINE_UP = 10  # candidates of the right class, one of them the right object


def attack(
    truth: Truth, view: View, flow: PointFlow, rng: Generator
) -> Iterator[tuple[str, Score]]:
    prints, everyone = _fingerprints(view.latent), np.arange(len(truth.classes))
    known = _fingerprints(truth.residuals)
    yield (
        "tell which known object it is (share right)",
        _line_up(truth, prints, known, everyone, everyone, rng),
    )
    yield (
        "link an object across two sweeps (share right)",
        _line_up(truth, prints, prints, *_successors(truth), rng),
    )
    yield "rebuild from a known pair (correlation)", _rebuild_by_algebra(truth, view, flow)
    yield "rebuild with a trained network (correlation)", _rebuild_by_learning(truth, view)
    centres = truth.points.mean(1)
    secrets = {
        "range": np.linalg.norm(centres[:, :2], axis=1) + 1,
        "size": np.linalg.norm(truth.points - centres[:, None], axis=2).max(1) + 0.01,
        "point count": truth.distinct,
    }
    features = _public_features(truth, view, prints)
    for name, secret in secrets.items():
        yield (
            f"predict its {name} (variance explained)",
            _beyond_class(truth, features, np.log(secret)),
        )
    noise = view.latent - _class_means(truth, view.latent.mean(1))[:, None]
    yield (
        "points against their Gaussian (KS distance)",
        scores.distance_from(stats.norm(), noise.ravel()),
    )
    energies, freedom = (noise**2).sum((1, 2)), noise[0].size
    yield (
        "objects against their Gaussian (KS distance)",
        scores.distance_from(stats.chi2(freedom), energies),
    )


def _centred(points: Floats) -> Floats:
    return points - points.mean(1, keepdims=True)


def _class_means(truth: Truth, values: Floats) -> Floats:
    means = np.zeros_like(values)
    for label in np.unique(truth.classes):
        means[truth.classes == label] = values[truth.classes == label].mean(0)
    return means


def _fingerprints(latent: Floats) -> Floats:
    """Sorted distances from the centre and principal variances: no rotation changes them."""
    points = _centred(latent)
    axes = np.linalg.svd(points, compute_uv=False)
    return np.column_stack([np.sort(np.linalg.norm(points, axis=2)), axes])


def _line_up(
    truth: Truth, asked: Floats, offered: Floats, queries: Ints, answers: Ints, rng: Generator
) -> Score:
    wins, pools = [], {c: np.flatnonzero(truth.classes == c) for c in np.unique(truth.classes)}
    for query, answer in zip(queries, answers, strict=True):
        if len(pool := pools[truth.classes[answer]]) > LINE_UP:
            drawn = rng.choice(pool, LINE_UP + 1, replace=False)
            others = drawn[(drawn != query) & (drawn != answer)]
            candidates = np.append(others[: LINE_UP - 1], answer)
            wins.append(((offered[candidates] - asked[query]) ** 2).sum(1).argmin() == LINE_UP - 1)
    return scores.share(np.array(wins), 1 / LINE_UP)


def _successors(truth: Truth) -> tuple[Ints, Ints]:
    """Objects, and themselves in the next sweep: each other's nearest, and of one class."""
    centres, pairs = truth.points.mean(1), [np.empty((2, 0), int)]
    for sweep in np.unique(truth.sweep):
        now, then = np.flatnonzero(truth.sweep == sweep), np.flatnonzero(truth.sweep == sweep + 1)
        if len(then):
            gaps = np.linalg.norm(centres[now, None] - centres[then], axis=2)
            nearest = gaps.argmin(1)
            same = (gaps.argmin(0)[nearest] == np.arange(len(now))) & (gaps.min(1) < 1.2)
            same &= truth.classes[now] == truth.classes[then[nearest]]
            pairs.append(np.array([now[same], then[nearest[same]]]))
    first, second = np.concatenate(pairs, 1)
    return first, second


def _correlation(rebuilt: Floats, true: Floats) -> Score:
    one, other = (_centred(points).reshape(len(points), -1) for points in (rebuilt, true))
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    return scores.mean((one * other).sum(1) / (lengths + 1e-12))


@torch.no_grad()
def _rebuild_by_algebra(truth: Truth, view: View, flow: PointFlow) -> Score:
    """Solve for the rotation from one object, then invert the flow with each class's mean code."""
    known, late = truth.distinct[truth.early].argmax(), ~truth.early
    turn = orthogonal_procrustes(_centred(view.latent)[known], _centred(truth.residuals)[known])[0]
    inputs = _centred(view.latent[late]) @ turn, _class_means(truth, truth.codes)[late]
    rebuilt = flow.inverse(*(torch.tensor(array).to(flow.from_x) for array in inputs))
    return _correlation(rebuilt.cpu().numpy(), truth.points[late])


def _rebuild_by_learning(truth: Truth, view: View) -> Score:
    """From each latent point and its object's class and spread, to the point."""
    early, latent, shapes = truth.early, _centred(view.latent), _centred(truth.points)
    shapes /= np.abs(shapes).max((1, 2), keepdims=True) + 1e-6
    about = np.column_stack([np.eye(truth.classes.max() + 1)[truth.classes], latent.std(1)])
    inputs = np.concatenate([latent, about[:, None].repeat(latent.shape[1], 1)], 2)
    predict = learners.fit(np.concatenate(inputs[early]), np.concatenate(shapes[early]), steps=400)
    return _correlation(
        predict(np.concatenate(inputs[~early])).reshape(shapes[~early].shape), shapes[~early]
    )


def _public_features(truth: Truth, view: View, prints: Floats) -> Floats:
    """Length, order, counts, the message counters of the diagnostics, and the latent points."""
    of_class = np.zeros((truth.sweep.max() + 1, truth.classes.max() + 1))
    np.add.at(of_class, (truth.sweep, truth.classes), 1)
    counts = of_class[truth.sweep]
    place = (view.row + 0.5) / counts.sum(1)
    spacing = np.linalg.norm(np.diff(view.latent[:, :32], axis=1), axis=2)
    repeats = (np.diff(prints[:, :-3]) < 1e-4).mean(1)
    summary = np.log(np.column_stack([prints[:, ::16], prints[:, -3:], spacing[:, ::6]]) + 0.01)
    return np.column_stack(
        [view.length, truth.sweep, counts, place, abs(place - 0.5), repeats, summary]
    )


def _beyond_class(truth: Truth, features: Floats, secret: Floats) -> Score:
    """How much of what the class leaves open a regression explains, sweep by later sweep."""
    early, classes = truth.early, np.eye(truth.classes.max() + 1)[truth.classes]
    features = (features - features[early].mean(0)) / (features[early].std(0) + 1e-6)

    def squared_errors(inputs: Floats) -> Floats:
        ridge = inputs[early].T @ inputs[early] + np.eye(inputs.shape[1])
        weights = np.linalg.solve(ridge, inputs[early].T @ (secret[early] - secret[early].mean()))
        return (inputs[~early] @ weights + secret[early].mean() - secret[~early]) ** 2

    alone = squared_errors(classes)
    informed = squared_errors(np.hstack([classes, features.clip(-3, 3)]))
    gains, sweeps = (alone - informed) / alone.mean(), truth.sweep[~early]
    return scores.mean(np.array([gains[sweeps == sweep].mean() for sweep in np.unique(sweeps)]))
