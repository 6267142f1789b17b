<?xml version="1.0"?>
<!-- A seven-joint arm of 18 kg with a reach of 0.85 m. Each link is a solid cylinder. -->
<robot name="arm">
  <material name="light"><color rgba="0.88 0.89 0.91 1"/></material>
  <material name="dark"><color rgba="0.25 0.28 0.33 1"/></material>

  <link name="base">
    <inertial>
      <origin xyz="0 0 0.075"/>
      <mass value="3.0"/>
      <inertia ixx="0.0117" iyy="0.0117" izz="0.0121" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.075" rpy="0 0 0"/>
      <geometry><cylinder radius="0.09" length="0.15"/></geometry>
      <material name="dark"/>
    </visual>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="base"/>
    <child link="link1"/>
    <origin xyz="0 0 0.15"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="87" velocity="2.2"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0 0 0.1"/>
      <mass value="4.0"/>
      <inertia ixx="0.0176" iyy="0.0176" izz="0.00845" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.1" rpy="0 0 0"/>
      <geometry><cylinder radius="0.065" length="0.2"/></geometry>
      <material name="light"/>
    </visual>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.8" upper="1.8" effort="87" velocity="2.2"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0 0 0.07"/>
      <mass value="3.0"/>
      <inertia ixx="0.0148" iyy="0.0148" izz="0.0054" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.07" rpy="0 0 0"/>
      <geometry><cylinder radius="0.06" length="0.22"/></geometry>
      <material name="dark"/>
    </visual>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="87" velocity="2.2"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="0.03 0 0.09"/>
      <mass value="3.0"/>
      <inertia ixx="0.0108" iyy="0.0108" izz="0.0054" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.03 0 0.09" rpy="0 0 0"/>
      <geometry><cylinder radius="0.06" length="0.18"/></geometry>
      <material name="light"/>
    </visual>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/>
    <child link="link4"/>
    <origin xyz="0.08 0 0.14"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-3.0" upper="0.0" effort="87" velocity="2.2"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="-0.05 0 0.05"/>
      <mass value="2.7"/>
      <inertia ixx="0.00972" iyy="0.00972" izz="0.00486" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="-0.05 0 0.05" rpy="0 0 0"/>
      <geometry><cylinder radius="0.06" length="0.18"/></geometry>
      <material name="dark"/>
    </visual>
  </link>

  <joint name="joint5" type="revolute">
    <parent link="link4"/>
    <child link="link5"/>
    <origin xyz="-0.08 0 0.13"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="12" velocity="2.6"/>
  </joint>
  <link name="link5">
    <inertial>
      <origin xyz="0 0 0.13"/>
      <mass value="2.4"/>
      <inertia ixx="0.014" iyy="0.014" izz="0.003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.13" rpy="0 0 0"/>
      <geometry><cylinder radius="0.05" length="0.25"/></geometry>
      <material name="light"/>
    </visual>
  </link>

  <joint name="joint6" type="revolute">
    <parent link="link5"/>
    <child link="link6"/>
    <origin xyz="0 0 0.25"/>
    <axis xyz="0 -1 0"/>
    <limit lower="0.0" upper="3.7" effort="12" velocity="2.6"/>
  </joint>
  <link name="link6">
    <inertial>
      <origin xyz="0.045 0 0"/>
      <mass value="1.6"/>
      <inertia ixx="0.002" iyy="0.00361" izz="0.00361" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.045 0 0" rpy="0 1.570796 0"/>
      <geometry><cylinder radius="0.05" length="0.14"/></geometry>
      <material name="dark"/>
    </visual>
  </link>

  <joint name="joint7" type="revolute">
    <parent link="link6"/>
    <child link="link7"/>
    <origin xyz="0.09 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="-2.9" upper="2.9" effort="12" velocity="2.6"/>
  </joint>
  <link name="link7">
    <inertial>
      <origin xyz="0 0 -0.06"/>
      <mass value="0.8"/>
      <inertia ixx="0.00107" iyy="0.00107" izz="0.00081" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.06" rpy="0 0 0"/>
      <geometry><cylinder radius="0.045" length="0.1"/></geometry>
      <material name="light"/>
    </visual>
  </link>

  <joint name="flange" type="fixed">
    <parent link="link7"/>
    <child link="gripper"/>
    <origin xyz="0 0 -0.11"/>
  </joint>
  <link name="gripper">
    <inertial>
      <origin xyz="0 0 -0.03"/>
      <mass value="0.7"/>
      <inertia ixx="0.00165" iyy="0.000315" izz="0.00165" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.03" rpy="1.570796 0 0"/>
      <geometry><cylinder radius="0.03" length="0.16"/></geometry>
      <material name="dark"/>
    </visual>
  </link>

  <joint name="grasp" type="fixed">
    <parent link="gripper"/>
    <child link="hand"/>
    <origin xyz="0 0 -0.07"/>
  </joint>
  <link name="hand"/>
</robot>
