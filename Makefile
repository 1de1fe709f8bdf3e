PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

# A sourced ROS is used as it is. Its compiled modules need NumPy 1, which then goes into the venv alone.
ROS_SOURCED := $(shell $(PYTHON) -c 'import rclpy' 2>/dev/null && echo yes)
INSTALL = $(BIN)/python -m pip install -q $(if $(ROS_SOURCED),'numpy<2')

.PHONY: demo test test-environment

demo: $(VENV)/.demo-ready
	$(BIN)/python -m edrnet_ros.demo

test: test-environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/python -m pytest

test-environment: $(VENV)/.test-ready

$(VENV)/.demo-ready: setup.py requirements.txt test/environment/ros-wheels.txt
	$(PYTHON) -m venv $(if $(ROS_SOURCED),--system-site-packages) $(VENV)
	$(INSTALL) -e '.[sim]'
	$(if $(ROS_SOURCED),,test/environment/install-ros-wheels $(VENV) || echo "The ROS wheels cannot be had here.")
	touch $@

$(VENV)/.test-ready: $(VENV)/.demo-ready test/environment/test-tools.txt
	$(INSTALL) -r test/environment/test-tools.txt -e '.[train,tensorrt,test]'
	touch $@
