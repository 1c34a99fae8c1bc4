# How many distinct road users of each class the vehicle has passed since its session began.

# The stamp and frame of the latest sweep that was counted.
std_msgs/Header header

string[] labels
uint32[] counts

# The vehicle's signature of this message, specified in docs/format.md.
uint8[] proof
