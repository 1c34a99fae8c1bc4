"""PointNet (Qi et al., CVPR 2017), in its form without the two alignment networks."""

from torch import Tensor, nn

from pointsec_ros.offline.victims.parts import WideMax, head, perceptron, scaled


class PointNet(nn.Module):
    def __init__(self, classes: int, scale: float) -> None:
        super().__init__()
        *narrow, wide = scaled(scale, 64, 128, 1024)
        self.each_point = perceptron(3, *narrow)
        self.pool = WideMax(narrow[-1], wide)
        self.head = head(wide, classes, scale)

    def forward(self, points: Tensor) -> Tensor:
        return self.head(self.pool(self.each_point(points.flatten(0, 1)), len(points)))
