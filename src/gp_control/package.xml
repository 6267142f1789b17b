<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>gp_control</name>
  <version>0.1.0</version>
  <description>Learning control with tracking-error certificates: the library and command line.</description>
  <maintainer email="maintainers@gp-control.invalid">The gp_control contributors</maintainer>
  <license>MIT</license>

  <!-- Numba, PyTorch, GPyTorch and rosbags come from pip: see requirements-colcon.txt. -->
  <exec_depend>pinocchio</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>xacro</exec_depend>
  <test_depend>python3-hypothesis</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
