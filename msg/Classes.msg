# The class of each object of one sweep, in the order of the latent cloud's rows.

# The original cloud's stamp and frame.
std_msgs/Header header

string[] labels

# With disclose:=position, the 2 m cell of each object in a level grid around the sensor. Else empty.
int32[] cell_x
int32[] cell_y

# The vehicle's signature of this message and its latent cloud, specified in docs/format.md.
# Empty when the classes come from classify_node.
uint8[] proof
