"""The library and the command, which need no ROS. colcon uses CMakeLists.txt instead."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

package = ElementTree.parse(Path(__file__).with_name("package.xml"))
CUDA_12 = ["cupy-cuda12x>=13.3", "nvidia-cuda-nvrtc-cu12>=12.1.105", "cuda-pathfinder>=1.3.3"]
CUDA_13 = ["cupy-cuda13x>=14", "nvidia-cuda-nvrtc>=13,<14"]
OPEN3D = "open3d-cpu>=0.19; platform_machine == 'x86_64'"

setup(
    name="pointsec_ros",
    version=package.findtext("version"),
    description=package.findtext("description"),
    license=package.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["pointsec_ros*"]),
    package_data={
        "pointsec_ros": [
            "py.typed",
            "models/*/*",
            "nodes/transports/*.xml",
            "compute/kernels/cuda/*.cu",
        ]
    },
    # The floors of contourpy, h5py, Matplotlib and SciPy are their first builds that load under
    # NumPy 2. Lower ones would accept apt's, which break as soon as pip brings that in.
    install_requires=[
        "contourpy>=1.2.1",
        "cryptography>=47",
        "lz4>=4.3",
        "matplotlib>=3.8.4",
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
        "scipy>=1.13",
        "torch>=2.5",
        "tqdm>=4.66",
        "zstandard>=0.22",
    ],
    extras_require={
        "cuda12": CUDA_12,
        "cuda13": CUDA_13,
        "gpu": CUDA_13,
        "bench": [OPEN3D, "pypatchworkpp>=1.4"],
        "las": ["laspy[lazrs]>=2.5"],
        "ray": ["ray>=2.40"],
        "view": [OPEN3D],
        "scanobjectnn": ["h5py>=3.11"],
        "test": [
            "h5py>=3.11",
            "hypothesis>=6.120",
            "laspy[lazrs]>=2.5",
            "mypy>=1.15",
            "pypcd4>=1.5",
            "pytest>=8.3",
            "pytest-xdist>=3.6",
            "pyyaml>=6.0.1",
            "ruff>=0.14",
            "types-psutil>=6",
            "types-tqdm>=4.66",
        ],
    },
    entry_points={"console_scripts": ["pointsec = pointsec_ros.cli.main:main"]},
)
