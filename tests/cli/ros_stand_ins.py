"""Stand-ins for rclpy, sensor_msgs and vision_msgs, whose fields are those of ROS 2, less a pose in 3D.

As there, a field refuses a value of another type. `spin` hands the images to the subscriber, and is then interrupted.
"""

import enum
from types import SimpleNamespace
from unittest.mock import Mock


def message(name, **kinds):
    """A kind in a list is that of a list's items."""

    def start(own, **values):
        for field, value in (
            {key: [] if type(kind) is list else kind() for key, kind in kinds.items()} | values
        ).items():
            setattr(own, field, value)

    def assign(own, field, value):
        kind = kinds[field]
        assert all(type(one) is kind[0] for one in value) if type(kind) is list else type(value) is kind, field
        vars(own)[field] = value

    return type(name, (), {"__init__": start, "__setattr__": assign})


Header = message("Header", stamp=message("Time", sec=int, nanosec=int), frame_id=str)
Image = message("Image", header=Header, height=int, width=int, encoding=str, is_bigendian=int, step=int, data=bytes)
Pose2D = message("Pose2D", position=message("Point2D", x=float, y=float), theta=float)
BoundingBox2D = message("BoundingBox2D", center=Pose2D, size_x=float, size_y=float)
Result = message("ObjectHypothesisWithPose", hypothesis=message("ObjectHypothesis", class_id=str, score=float))
Detection2D = message("Detection2D", header=Header, results=[Result], bbox=BoundingBox2D, id=str)
Detection2DArray = message("Detection2DArray", header=Header, detections=[Detection2D])


class Node:
    def __init__(self, **parameters):
        self.parameters, self.published, self.callbacks, self.is_alive = parameters, {}, {}, True
        self.logger = Mock(["error"])

    def declare_parameter(self, name, value):
        return SimpleNamespace(value=self.parameters.get(name, value))

    def create_publisher(self, kind, topic, qos):
        return SimpleNamespace(publish=self.published.setdefault((kind, topic), []).append)

    def create_subscription(self, kind, topic, callback, qos):
        self.callbacks[kind, topic] = callback

    def get_logger(self):
        return self.logger

    def destroy_node(self):
        self.is_alive = False


def modules_for(node, images):
    """For sys.modules."""

    def spin(own):
        for image in images:
            own.callbacks[Image, "image"](image)
        raise KeyboardInterrupt

    return {
        "rclpy": SimpleNamespace(init=Mock(), create_node=lambda name: node, spin=spin, try_shutdown=Mock()),
        "rclpy.executors": SimpleNamespace(ExternalShutdownException=type("ExternalShutdown", (Exception,), {})),
        "rclpy.qos": SimpleNamespace(
            QoSProfile=lambda depth, reliability: None, ReliabilityPolicy=enum.Enum("Policy", "RELIABLE BEST_EFFORT")
        ),
        "sensor_msgs.msg": SimpleNamespace(Image=Image),
        "vision_msgs.msg": SimpleNamespace(
            Detection2D=Detection2D, Detection2DArray=Detection2DArray, ObjectHypothesisWithPose=Result
        ),
    }
