<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS 3: services in packets that IP need not split, repaired within 0.2 s instead of 3 s. -->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <data_writer profile_name="client">
      <times>
        <heartbeat_period><sec>0</sec><nanosec>200000000</nanosec></heartbeat_period>
      </times>
      <propertiesPolicy>
        <properties>
          <property><name>fastdds.max_message_size</name><value>1400</value></property>
        </properties>
      </propertiesPolicy>
    </data_writer>
    <data_writer profile_name="service">
      <times>
        <heartbeat_period><sec>0</sec><nanosec>200000000</nanosec></heartbeat_period>
      </times>
      <propertiesPolicy>
        <properties>
          <property><name>fastdds.max_message_size</name><value>1400</value></property>
        </properties>
      </propertiesPolicy>
    </data_writer>
  </profiles>
</dds>
