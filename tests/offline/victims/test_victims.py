import pytest
import torch

from pointsec_ros import PointSecError
from pointsec_ros.offline.attacks.target import gradient_of
from pointsec_ros.offline.victims.catalogue import ARCHITECTURES, Card, load_victim, save_victim
from pointsec_ros.offline.victims.dgcnn import EdgeConv
from pointsec_ros.offline.victims.parts import WideMax

CLASSES = ("rod", "plate")


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_learns_is_stored_and_takes_any_size(name, tmp_path, device):
    torch.manual_seed(0)
    card = Card(architecture=name, width=0.125, classes=CLASSES)
    network, labels = card.build().to(device), torch.tensor([0, 1] * 2, device=device)
    sizes = torch.tensor([(0.1, 0.1, 0.5), (0.5, 0.5, 0.1)], device=device)[labels, None]
    optimiser = torch.optim.Adam(network.parameters(), 0.003)
    for step in range(60):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(
            network(torch.randn(4, 80, 3, device=device) * sizes), labels
        ).backward()
        if step < 25:  # the rest lets the norms catch up
            optimiser.step()
    points = torch.randn(4, 80, 3, device=device) * sizes
    save_victim(network.eval(), card, tmp_path)
    victim = load_victim(tmp_path, CLASSES, torch.device(device))
    assert torch.equal(victim(points).argmax(1), labels)
    assert gradient_of(victim, torch.randn(1, 1100, 3, device=device)).abs().sum() > 0
    with pytest.raises(PointSecError, match="other classes"):
        load_victim(tmp_path, ("a", "b"), torch.device(device))


def test_the_wide_maximum_is_the_plain_one():
    layer, values = WideMax(5, 20).eval(), torch.randn(3 * 700, 5)

    def plain(values):
        return layer.finish(layer.linear(values).view(3, 700, -1).amax(1))

    torch.testing.assert_close(layer(values, 3), plain(values))
    torch.testing.assert_close(
        gradient_of(lambda v: layer(v, 3), values), gradient_of(plain, values)
    )


def test_the_edge_convolution_is_the_published_one():
    layer, values, near = EdgeConv(4, 16).eval(), torch.randn(30, 4), torch.randint(30, (30, 6))
    edges = layer.difference(values[near] - values[:, None]) + layer.own(values)[:, None]
    plain = (
        torch.nn.functional.leaky_relu(layer.norm(edges.flatten(0, 1)), 0.2).view(30, 6, -1).amax(1)
    )
    torch.testing.assert_close(layer(values, near), plain)


class Own(torch.nn.Module):
    def forward(self, points):
        return points.std(1)[:, [2, 0]]


def test_a_users_exported_model(tmp_path):
    points, free = torch.randn(2, 50, 3), dict.fromkeys((0, 1), torch.export.Dim.AUTO)
    torch.export.save(
        torch.export.export(Own(), (points,), dynamic_shapes=[free]), tmp_path / "free.pt2"
    )
    torch.export.save(torch.export.export(Own(), (points,)), tmp_path / "fixed.pt2")
    free, fixed = (
        load_victim(tmp_path / f"{n}.pt2", CLASSES, torch.device("cpu")) for n in ("free", "fixed")
    )
    assert gradient_of(free, torch.randn(1, 70, 3)).abs().sum() > 0
    with pytest.raises(PointSecError, match="for any B and N"):
        fixed(points[:1])
    with pytest.raises(PointSecError, match="neither"):
        load_victim(tmp_path / "weights.pth", CLASSES, torch.device("cpu"))
