"""The ROS 2 nodes: parameters and messages in, library call, messages out."""
