<?xml version="1.0"?>
<!--
  A four-joint exoskeleton, rigidly coupled to its wearer's right arm. x points forward, y to the
  left and z up; at zero the arm hangs down. Links named wearer_* are the limb. Its lengths, masses,
  centres of mass and radii of gyration are the usual fractions of body height and mass
  (Dempster's and Drillis and Contini's, as tabulated in D. A. Winter, Biomechanics and Motor
  Control of Human Movement).
-->
<robot name="exoskeleton" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="wearer_mass" default="70"/>
  <xacro:arg name="wearer_height" default="1.75"/>
  <xacro:property name="body_mass" value="$(arg wearer_mass)"/>
  <xacro:property name="height" value="$(arg wearer_height)"/>
  <xacro:property name="upper_arm" value="${0.186 * height}"/>
  <xacro:property name="forearm" value="${0.146 * height}"/>
  <xacro:property name="palm" value="${0.054 * height}"/>

  <material name="frame"><color rgba="0.25 0.28 0.33 1"/></material>
  <material name="limb"><color rgba="0.55 0.7 0.85 1"/></material>

  <!-- A cylinder that hangs from the link's origin. centre and gyration are shares of its length. -->
  <xacro:macro name="segment" params="name mass length radius centre:=0.5 gyration:=0.35 y:=0 colour:=frame">
    <xacro:property name="across" value="${mass * max(gyration * length, radius / 2) ** 2}"/>
    <link name="${name}">
      <inertial>
        <origin xyz="0 ${y} ${-centre * length}"/>
        <mass value="${mass}"/>
        <inertia ixx="${across}" iyy="${across}" izz="${mass * radius ** 2 / 2}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <visual>
        <origin xyz="0 ${y} ${-length / 2}"/>
        <geometry><cylinder radius="${radius}" length="${length}"/></geometry>
        <material name="${colour}"/>
      </visual>
    </link>
  </xacro:macro>

  <xacro:macro name="drive" params="name parent child axis lower upper effort xyz:='0 0 0'">
    <joint name="${name}" type="revolute">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${xyz}"/>
      <axis xyz="${axis}"/>
      <limit lower="${lower}" upper="${upper}" effort="${effort}" velocity="2.0"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="attach" params="parent child below:=0">
    <joint name="${child}_mount" type="fixed">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="0 0 ${-below}"/>
    </joint>
  </xacro:macro>

  <link name="base"/>

  <xacro:drive name="shoulder_abduction" parent="base" child="shoulder_yoke" axis="-1 0 0"
               lower="-0.4" upper="1.5" effort="40" xyz="0 ${-0.129 * height} ${0.818 * height}"/>
  <xacro:segment name="shoulder_yoke" mass="1.2" length="0.08" radius="0.045" y="-0.1"/>

  <xacro:drive name="shoulder_flexion" parent="shoulder_yoke" child="shoulder_ring" axis="0 -1 0"
               lower="-0.6" upper="1.4" effort="40"/>
  <xacro:segment name="shoulder_ring" mass="1.0" length="0.16" radius="0.035" y="-0.08"/>

  <xacro:drive name="shoulder_rotation" parent="shoulder_ring" child="upper_brace" axis="0 0 1"
               lower="-1.0" upper="1.2" effort="20"/>
  <xacro:segment name="upper_brace" mass="1.2" length="${upper_arm}" radius="0.02" centre="0.7" y="-0.07"/>
  <xacro:attach parent="upper_brace" child="wearer_upper_arm"/>
  <xacro:segment name="wearer_upper_arm" mass="${0.028 * body_mass}" length="${upper_arm}"
                 radius="0.045" centre="0.436" gyration="0.322" colour="limb"/>

  <xacro:drive name="elbow_flexion" parent="upper_brace" child="lower_brace" axis="0 -1 0"
               lower="0.0" upper="2.4" effort="20" xyz="0 0 ${-upper_arm}"/>
  <xacro:segment name="lower_brace" mass="0.7" length="${forearm}" radius="0.018" y="-0.06"/>
  <xacro:attach parent="lower_brace" child="wearer_forearm"/>
  <xacro:segment name="wearer_forearm" mass="${0.016 * body_mass}" length="${forearm}"
                 radius="0.036" centre="0.430" gyration="0.303" colour="limb"/>
  <xacro:attach parent="wearer_forearm" child="wearer_hand" below="${forearm}"/>
  <xacro:segment name="wearer_hand" mass="${0.006 * body_mass}" length="${palm}"
                 radius="0.035" centre="0.506" gyration="0.297" colour="limb"/>

  <xacro:attach parent="wearer_hand" child="hand" below="${palm}"/>
  <link name="hand"/>
</robot>
