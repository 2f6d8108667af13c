"""A ROS 2 node that publishes a vision_msgs/Detection2DArray for each sensor_msgs/Image.

usage: python ros2_node.py --ros-args -p model:=RUN -r image:=/camera/image_raw
"""

import contextlib
import math

import numpy as np
import rclpy
from numpy.typing import NDArray
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

import lanner

# For each encoding: the bytes of a pixel, and which of them are red, green and blue.
ENCODINGS = {
    "rgb8": (3, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "rgba8": (4, [0, 1, 2]),
    "bgra8": (4, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
}


def pixels_of(image: Image) -> NDArray[np.uint8]:
    size, order = ENCODINGS[image.encoding]
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)  # a row may end in padding
    return rows[:, : image.width * size].reshape(image.height, image.width, size)[..., order]


def message_of(one: lanner.Detection) -> Detection2D:
    # Messages take Python's floats, and refuse NumPy's float32.
    x1, y1, x2, y2 = one.box.tolist()
    upright = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, 0.0
    x, y, width, height, degrees = upright if one.obb is None else one.obb.tolist()
    detection, result = Detection2D(), ObjectHypothesisWithPose()
    detection.bbox.center.position.x, detection.bbox.center.position.y = x, y
    detection.bbox.center.theta = -math.radians(degrees)  # counterclockwise here, and clockwise in Lanner
    detection.bbox.size_x, detection.bbox.size_y = width, height
    result.hypothesis.class_id, result.hypothesis.score = one.name, one.score
    detection.results = [result]
    return detection


def main() -> None:
    rclpy.init()
    node = rclpy.create_node("lanner")
    model = lanner.load(node.declare_parameter("model", "run").value)
    publisher = node.create_publisher(Detection2DArray, "detections", 10)

    def detect(image: Image) -> None:
        if image.encoding not in ENCODINGS:
            node.get_logger().error(f"cannot read {image.encoding}: give {', '.join(ENCODINGS)}", once=True)
            return
        detections = [message_of(one) for one in model.predict(pixels_of(image))]
        for detection in detections:
            detection.header = image.header
        publisher.publish(Detection2DArray(header=image.header, detections=detections))

    # With a queue of one, a model that is slower than the camera skips frames, and never falls behind.
    node.create_subscription(Image, "image", detect, QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT))
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
    node.destroy_node()
    rclpy.try_shutdown()


if __name__ == "__main__":
    main()
