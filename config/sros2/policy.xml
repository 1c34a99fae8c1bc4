<?xml version="1.0" encoding="UTF-8"?>
<!-- An SROS 2 policy for the root namespace. It has not been run: see docs/security.md.
     Give your own readers of clear topics enclaves of their own. -->
<policy version="0.2.0">
  <enclaves>
    <enclave path="/pointsec/vehicle">
      <profiles>
        <profile ns="/" node="protect_node">
          <topics subscribe="ALLOW">
            <topic>/clock</topic>
          </topics>
          <topics publish="ALLOW">
            <topic>pointsec/protected</topic>
            <topic>pointsec/latent</topic>
            <topic>pointsec/classes</topic>
            <topic>pointsec/totals</topic>
            <topic>/diagnostics</topic>
            <topic>/parameter_events</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/*</service>
          </services>
        </profile>
        <profile ns="/protect_node" node="pointsec_ingress">
          <topics subscribe="ALLOW">
            <topic>/points</topic>
            <topic>/tf_static</topic>
          </topics>
          <topics publish="ALLOW">
            <topic>/parameter_events</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/*</service>
          </services>
        </profile>
        <profile ns="/" node="purify_node">
          <topics subscribe="ALLOW">
            <topic>/tf_static</topic>
            <topic>points</topic>
            <topic>/clock</topic>
          </topics>
          <topics publish="ALLOW">
            <topic>pointsec/purified</topic>
            <topic>/diagnostics</topic>
            <topic>/parameter_events</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/*</service>
          </services>
        </profile>
      </profiles>
    </enclave>
    <enclave path="/pointsec/trusted">
      <profiles>
        <profile ns="/" node="decrypt_node">
          <topics subscribe="ALLOW">
            <topic>/clock</topic>
          </topics>
          <topics publish="ALLOW">
            <topic>pointsec/restored</topic>
            <topic>pointsec/signer</topic>
            <topic>pointsec/objects</topic>
            <topic>pointsec/markers</topic>
            <topic>pointsec/detections</topic>
            <topic>/diagnostics</topic>
            <topic>/parameter_events</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/*</service>
          </services>
        </profile>
        <profile ns="/decrypt_node" node="pointsec_ingress">
          <topics subscribe="ALLOW">
            <topic>/pointsec/protected</topic>
            <topic>/clock</topic>
          </topics>
          <topics publish="ALLOW">
            <topic>/parameter_events</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/*</service>
          </services>
        </profile>
      </profiles>
    </enclave>
    <enclave path="/pointsec/untrusted">
      <profiles>
        <profile ns="/" node="classify_node">
          <topics subscribe="ALLOW">
            <topic>pointsec/latent</topic>
            <topic>pointsec/classes</topic>
            <topic>pointsec/totals</topic>
            <topic>/clock</topic>
          </topics>
          <topics publish="ALLOW">
            <topic>pointsec/latent_classes</topic>
            <topic>pointsec/latent_parts</topic>
            <topic>/diagnostics</topic>
            <topic>/parameter_events</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/*</service>
          </services>
        </profile>
      </profiles>
    </enclave>
  </enclaves>
</policy>
