"""The library and the command, which need no ROS. colcon uses CMakeLists.txt instead."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

package = ElementTree.parse(Path(__file__).with_name("package.xml"))

setup(
    name="pointsec_ros",
    version=package.findtext("version"),
    description=package.findtext("description"),
    license=package.findtext("license"),
    python_requires=">=3.11",
    packages=find_packages(include=["pointsec_ros*"]),
    package_data={
        "pointsec_ros": [
            "py.typed",
            "models/*/*",
            "nodes/transports/*.xml",
            "compute/kernels/cuda/*.cu",
        ]
    },
    install_requires=[
        "cryptography>=47",
        "lz4>=4.3",
        "matplotlib>=3.6",
        "mcap>=1.3",
        "numba>=0.61",
        "numpy>=1.26",
        "plyfile>=1.1",
        "psutil>=6",
        "pydantic>=2.7",
        "python-neo-lzf>=0.3.5",
        "rosbags>=0.11.9",
        "ruamel.yaml>=0.18",
        "safetensors>=0.5",
        "scipy>=1.11",
        "torch>=2.9",
        "tqdm>=4.66",
        "zstandard>=0.22",
    ],
    extras_require={
        "gpu": ["cupy-cuda13x>=14"],
        "bench": ["open3d-cpu>=0.19; platform_machine == 'x86_64'", "pypatchworkpp>=1.4"],
        "las": ["laspy[lazrs]>=2.5"],
        "ray": ["ray>=2.40"],
        "view": ["open3d-cpu>=0.19; platform_machine == 'x86_64'"],
        "scanobjectnn": ["h5py"],
        "test": [
            "cupy-cuda13x>=14",
            "nvidia-cuda-nvrtc>=13,<14",
            "h5py",
            "hypothesis",
            "laspy[lazrs]",
            "mypy",
            "pypcd4",
            "pytest",
            "ruff",
            "types-psutil",
            "types-tqdm",
        ],
    },
    entry_points={"console_scripts": ["pointsec = pointsec_ros.cli.main:main"]},
)
