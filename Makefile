# With a sourced ROS 2, the messages' libraries in .venv/lib are not otherwise found.
export LD_LIBRARY_PATH := $(CURDIR)/.venv/lib$(LD_LIBRARY_PATH:%=:%)
BIN := .venv/bin

.PHONY: setup demo test gpu-report

setup: .venv/ready

.venv/ready: setup.py package.xml CMakeLists.txt $(wildcard msg/*) scripts/setup.sh scripts/ros-wheels.txt
	scripts/setup.sh
	touch $@

demo: setup
	$(BIN)/pointsec demo $${INPUT:+"$$INPUT"} $${TOPIC:+--topic "$$TOPIC"}

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

gpu-report: setup
	scripts/gpu-report.sh out/gpu $${INPUT:+"$$INPUT"}
