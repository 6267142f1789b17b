<?xml version="1.0"?>
<!-- A two-joint arm in a vertical plane, hanging down at zero. Each link is a solid cylinder. -->
<robot name="two_link">
  <material name="light"><color rgba="0.88 0.89 0.91 1"/></material>
  <material name="dark"><color rgba="0.25 0.28 0.33 1"/></material>

  <link name="base">
    <inertial>
      <origin xyz="0 0.1 0.5"/>
      <mass value="5.0"/>
      <inertia ixx="0.42" iyy="0.42" izz="0.00625" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0.1 0.5" rpy="0 0 0"/>
      <geometry><cylinder radius="0.05" length="1.0"/></geometry>
      <material name="dark"/>
    </visual>
  </link>

  <joint name="shoulder" type="revolute">
    <parent link="base"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 1"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-3.0" upper="3.0" effort="60" velocity="3.0"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 -0.2"/>
      <mass value="3.0"/>
      <inertia ixx="0.0412" iyy="0.0412" izz="0.0024" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.2" rpy="0 0 0"/>
      <geometry><cylinder radius="0.04" length="0.4"/></geometry>
      <material name="light"/>
    </visual>
  </link>

  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0 0 -0.4"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-2.6" upper="2.6" effort="30" velocity="3.0"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 -0.175"/>
      <mass value="2.0"/>
      <inertia ixx="0.021" iyy="0.021" izz="0.00123" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.175" rpy="0 0 0"/>
      <geometry><cylinder radius="0.035" length="0.35"/></geometry>
      <material name="dark"/>
    </visual>
  </link>

  <joint name="grasp" type="fixed">
    <parent link="forearm"/>
    <child link="hand"/>
    <origin xyz="0 0 -0.35"/>
  </joint>
  <link name="hand"/>
</robot>
