cmake_minimum_required(VERSION 3.20)
project(gp_control_bringup NONE)

find_package(ament_cmake REQUIRED)

install(
  DIRECTORY ../../launch ../../config ../../urdf
  DESTINATION share/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE
)

ament_package()
