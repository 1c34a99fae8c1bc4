import pytest

from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.config_files import check_config
from pointsec_ros.nodes.settings import ProtectSettings

NONE, CPU = "{ros__parameters: {disclose: none}}", "{ros__parameters: {device: cpu}}"


def check(text, folder):
    (path := folder / "config.yaml").write_text(text)
    check_config(path, "/front/protect_node", ProtectSettings.model_fields.keys())


@pytest.mark.parametrize(
    "text",
    [
        "",
        "/**/protect_node: {ros__parameters: }",
        f"/**/protect: {NONE}",
        f"pointsec: {NONE}",
        "pointsec: {ros__parameters: {disclosure: none}}",
        f"/rear/protect_node: {NONE}",
        f"/**/protect_nod: {CPU}",
        f"/**: {CPU}\n/**/vehicle: {NONE}",
        f"/**/protect_node: {{ros__parameters: {{disclose: class}}}}\n/**/protect: {NONE}",
    ],
)
def test_a_config_that_misses_its_node_is_refused(text, tmp_path):
    with pytest.raises(PointSecError, match=r"does not reach|sets no parameter"):
        check(text, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        f"/**: {NONE}",
        f"/*/protect_node: {NONE}",
        f"front: {{protect_node: {NONE}}}",
        f"\ufeff/**/protect_node: {NONE}\r\n",
        f"/front/protect_node: {CPU}\n/rear/protect_node: {NONE}",
        f"purify_node: {CPU}",
    ],
)
def test_a_config_may_be_shared_with_other_nodes(text, tmp_path):
    check(text, tmp_path)
