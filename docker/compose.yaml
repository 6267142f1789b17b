# A simulation whose data manager is on another host, and rviz on a third.
name: gp_control

x-node: &node
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  stop_signal: SIGINT
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  simulation:
    <<: *node
    command: ros2 launch gp_control_bringup simulation.launch.py config:=${CONFIG:-arm} nodes.remote_store:=true
    volumes: ["compiled:/data"]

  # No node uses multicast. The other services find the simulation by its name.
  data_manager:
    <<: *node
    command: /opt/gp_control/install/lib/gp_control_ros/data_manager --ros-args -p storage.database:=/data/leaves.sqlite
    depends_on: [simulation]
    environment:
      ROS_STATIC_PEERS: simulation
    volumes: ["leaves:/data"]

  rviz:
    <<: *node
    profiles: [rviz]
    command: ros2 launch gp_control_bringup rviz.launch.py config:=${CONFIG:-arm}
    depends_on: [simulation]
    environment:
      DISPLAY: ${DISPLAY:-:0}
      LIBGL_ALWAYS_SOFTWARE: "1"
      ROS_STATIC_PEERS: simulation
    volumes: ["/tmp/.X11-unix:/tmp/.X11-unix:ro"]

# No route out and no published port, so no torque can reach a robot on the host's network.
networks:
  default:
    internal: true

volumes:
  compiled:
  leaves:
