"""`keygen` and `keys`."""

from argparse import Namespace

from pointsec_ros.seal import keyring


def keygen(options: Namespace) -> None:
    if options.only:
        make = keyring.make_vehicle if options.only == "vehicle" else keyring.make_reader
        make(options.dir / options.only)
        print(f"{options.dir / options.only} trusts nobody yet: use 'pointsec keys FOLDER --add'")
    else:
        keyring.make_pair(options.dir)
        print(f"{options.dir / 'vehicle'} goes to the vehicle.")
        print(
            f"{options.dir / 'reader'} opens everything: keep it off the vehicle, and back it up."
        )


def keys(options: Namespace) -> None:
    if options.add:
        keyring.trust(options.folder, options.add)
    elif options.remove:
        keyring.revoke(options.folder, options.remove)
    elif options.renew:
        print(f"add the new {keyring.replace_signing_key(options.folder)} to each reader")
    for path, name in keyring.trusted(options.folder).items():
        print(name, path)
