# Every parameter, at its default. Copy this file and pass it as config:=FILE.
# Launch arguments win over it. Topics without a leading / are under the node's namespace.

/**/protect_node:
  ros__parameters:
    topic: points
    # DIR/vehicle from `pointsec keygen DIR`. Required. Secrets are files, never parameters.
    # keys: /etc/pointsec/vehicle
    # What subscribers without a key learn: none, class, or position (class and a 2 m cell).
    disclose: class
    # Send only the purified objects. The original sweeps can then never be restored.
    objects_only: false
    # Take clouds from other hosts too. Any host on the network can then have its own signed.
    remote_driver: false
    # A shipped bundle's name, or a folder made by `pointsec train`.
    model: lidar
    # auto, cpu, cuda or cuda:N.
    device: auto
    # `paper` is up to 80 denoiser passes, far from sensor rate on a CPU.
    schedule: fast
    # Anyone can read a parameter, and known noise is no defence: set this in tests only.
    seed: -1
    # The cloud's up: an axis such as z or "-y", or "x,y,z". auto takes z, undoes a tilt of up to
    # 35 degrees, and refuses to classify a cloud that lies otherwise.
    up: auto
    # Where the sensor is in the cloud's frame: "x,y,z", or middle for each sweep's own.
    origin: auto
    # A box around the vehicle's own body, as its lowest and highest corner: "x,y,z,x,y,z".
    body: auto

/**/purify_node:
  ros__parameters:
    topic: points
    model: lidar
    device: auto
    schedule: fast
    seed: -1
    up: auto
    origin: auto
    body: auto

/**/decrypt_node:
  ros__parameters:
    topic: pointsec/protected
    # DIR/reader from `pointsec keygen DIR`. Required.
    # keys: /etc/pointsec/reader
    device: auto
    # The fingerprint of the one vehicle to believe, from `pointsec keys DIR/reader`. Without it,
    # the first trusted vehicle that is heard keeps the topic until it stops.
    vehicle: ""
    # The topic that the vehicle published on, if a bridge or a remapping has renamed it since.
    stream: ""
    # Turn on only to play a protected bag on purpose.
    allow_replay: false
    # Seconds by which a live message's sealing time may differ from this host's clock.
    max_age: 30.0

/**/classify_node:
  ros__parameters:
    topic: pointsec/latent
    # The vehicle's bundle, if it is not a shipped one. Only its class names are read.
    model: ""
