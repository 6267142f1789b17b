# Every target sets up what it needs, and does again only what its inputs have changed.
# The machine needs Python 3.11, make and a C++ compiler.

PYTHON ?= python3
SIM ?= builtin
# Thread pools only slow these small matrices down, the more so with two test workers.
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1
VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
LOGS := log

PACKAGES := $(wildcard src/*/package.xml src/*/setup.* src/*/CMakeLists.txt src/*/*/graph.py)
# Folders too, so that a new or deleted file counts as a change.
INTERFACES := $(wildcard src/gp_control_msgs/*/ src/gp_control_msgs/*/*)
RESOURCES := $(wildcard launch/*.py config/* urdf/*)

ifeq ($(filter builtin gazebo,$(SIM)),)
$(error SIM is $(SIM). Choose builtin or gazebo)
endif

# $(call quietly,name,command): keep the output in a log, and show it only on failure.
quietly = mkdir -p $(LOGS) && { $(2); } >$(LOGS)/$(1).log 2>&1 || { cat $(LOGS)/$(1).log; exit 1; }
ask_python = $$("$(BIN)/python" -c "import numpy, sysconfig; print($(1))")

.PHONY: setup gazebo demo test test-gazebo lint clean
.SILENT:

setup: install/.built

gazebo: .gazebo/.installed

demo: setup $(filter gazebo,$(SIM))
	exec "$(BIN)/gp-control" demo $(if $(filter gazebo,$(SIM)),--set gazebo.enabled=true) $(ARGS)

test: lint
	. install/local_setup.sh && "$(BIN)/python" -m pytest -q -n 2 --dist loadfile --ignore tests/gazebo $(ARGS)

test-gazebo: setup gazebo
	"$(BIN)/python" -m pytest -q tests/gazebo $(ARGS)

lint: setup
	"$(BIN)/ruff" check --quiet
	"$(BIN)/ruff" format --check --quiet
	"$(BIN)/mypy" --no-error-summary

clean:
	rm -rf build install $(LOGS) out

.gazebo/.installed: requirements-gazebo.txt
	command -v micromamba >/dev/null || { echo "Gazebo is installed with micromamba, which is not on the PATH." \
	    "It is one file: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"; exit 1; }
	echo "Installing Gazebo from conda-forge into .gazebo (3 GB)"
	rm -rf .gazebo
	$(call quietly,gazebo,micromamba create --yes --prefix "$(CURDIR)/.gazebo" \
	    --override-channels --channel conda-forge --file $<)
	touch $@

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

# The ROS wheels' CMake files name the headers of the machine that built them: point them at ours.
.venv/.installed: requirements-dev.txt requirements-ros.txt pyproject.toml | .venv/pyvenv.cfg
	echo "Installing the Python and ROS 2 packages into .venv (minutes, the first time)"
	$(call quietly,pip,"$(BIN)/python" -m pip install -r requirements-dev.txt -r requirements-ros.txt -e .)
	sed -i -e "s|/opt/python/[^;\"]*/numpy/_*core/include|$(call ask_python,numpy.get_include())|" \
	    -e "s|/opt/python/[^;\"]*/include/python3[.0-9]*|$(call ask_python,sysconfig.get_path('include'))|" \
	    .venv/share/*/cmake/*generator_pyExport.cmake
	touch $@

# The links let .venv's programs find the messages with nothing sourced.
install/.built: .venv/.installed colcon.meta $(PACKAGES) $(INTERFACES) $(RESOURCES)
	echo "Building the colcon workspace"
	$(call quietly,colcon,flock $(LOGS) env PATH="$(BIN):$$PATH" AMENT_PREFIX_PATH="$(VENV)" CMAKE_PREFIX_PATH="$(VENV)" \
	    MAKEFLAGS=-j$$(nproc) "$(BIN)/colcon" build --base-paths src --merge-install --symlink-install)
	ln -sf "$(CURDIR)"/install/lib/libgp_control_msgs* .venv/lib/
	ln -sfn "$(CURDIR)"/install/lib/python3*/site-packages/gp_control_msgs .venv/lib/python3*/site-packages/
	touch $@
