# Build from the repository's root: docker build -f docker/Dockerfile -t gp_control .
FROM ros:jazzy-ros-base
SHELL ["/bin/bash", "-o", "pipefail", "-c"]

# ROS's repository keeps only the newest version of a package, so none is pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        python3-jinja2 python3-matplotlib python3-scipy python3-tqdm python3-venv python3-yaml \
        ros-jazzy-pinocchio ros-jazzy-rviz2 ros-jazzy-xacro \
    && rm -rf /var/lib/apt/lists/*

# The venv sees ROS's packages, which are built against NumPy 1.26.
ENV PATH=/opt/venv/bin:$PATH
WORKDIR /opt/gp_control
COPY requirements-colcon.txt ./
RUN python3 -m venv --system-site-packages /opt/venv \
    && pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch==2.13.0 \
    && pip install --no-cache-dir --requirement requirements-colcon.txt

COPY colcon.meta ./
COPY config config
COPY launch launch
COPY urdf urdf
COPY src src
# colcon runs on the venv's Python so that the nodes will.
# hadolint ignore=SC1091
RUN . /opt/ros/jazzy/setup.bash \
    && python3 -m colcon build --base-paths src --merge-install \
    && rm -rf build log \
    && install --directory --owner 1000 --group 1000 /data

COPY --chmod=755 docker/entrypoint.sh /entrypoint.sh
USER 1000:1000
WORKDIR /data
ENV HOME=/data NUMBA_CACHE_DIR=/data/numba ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
ENTRYPOINT ["/entrypoint.sh"]
CMD ["ros2", "launch", "gp_control_bringup", "simulation.launch.py"]
