BIN := .venv/bin
# With a sourced ROS 2, the messages' libraries in .venv/lib are not otherwise found.
LIBRARIES := LD_LIBRARY_PATH=$(CURDIR)/.venv/lib$(LD_LIBRARY_PATH:%=:%)

.PHONY: setup demo test lint types pytest test-ports gpu-report

setup: .venv/ready

.venv/ready: setup.py package.xml CMakeLists.txt $(wildcard msg/*) scripts/setup.sh scripts/ros-jazzy.txt
	scripts/setup.sh
	touch $@

demo: setup
	$(LIBRARIES) $(BIN)/pointsec demo $${INPUT:+"$$INPUT"} $${TOPIC:+--topic "$$TOPIC"}

test: lint
	$(MAKE) --no-print-directory --jobs 2 types pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: setup
	$(BIN)/mypy

pytest: setup
	$(LIBRARIES) OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto

test-ports:
	scripts/test-ports.sh $${PORT:-}

# It installs nothing, so that it also runs on a machine with no network.
gpu-report:
	scripts/gpu-report.sh out/gpu $${INPUT:+"$$INPUT"}
