"""What each setting means, for node parameters, launch arguments and commands alike."""

DESCRIPTIONS = {
    "topic": "the topic to read",
    "keys": "this host's key folder, from 'pointsec keygen'",
    "disclose": "what is public: none, class or position",
    "objects_only": "leave the original sweeps out for good",
    "remote_driver": "take clouds from other hosts too, any of which can then have its own signed",
    "vehicle": "the fingerprint of the one vehicle to believe, among those that are trusted",
    "stream": "the topic that the vehicle published on, if it has been renamed since",
    "allow_replay": "accept old messages, as from a bag",
    "max_age": "seconds for which a message counts as live",
    "model": "a shipped bundle's name, or a bundle's folder",
    "device": "auto, cpu, cuda or cuda:N",
    "schedule": "the purifier's schedule: fast or paper",
    "seed": "fixes the purifier's noise, for tests only",
    "up": "the cloud's up: auto, an axis such as z or -y, or x,y,z",
    "origin": "where the sensor is: auto, middle, or x,y,z",
    "body": "a box around the vehicle's own body: auto, or x,y,z,x,y,z",
    "use_sim_time": "take the time from /clock",
    "namespace": "the namespace, one for each LiDAR",
    "config": "a parameter file like config/pointsec.yaml",
}
