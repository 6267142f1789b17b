# Builds the package above against the ROS wheels in pip's build environment.
cmake_minimum_required(VERSION 3.20)
project(gp_control_msgs_wheel)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/mend_ros_wheels.py
  OUTPUT_VARIABLE ros_prefix
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY
)
set(ENV{AMENT_PREFIX_PATH} ${ros_prefix})
list(PREPEND CMAKE_PREFIX_PATH ${ros_prefix})

add_subdirectory(.. gp_control_msgs)
