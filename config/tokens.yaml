# The digests of the published data sets' tokens. Results are named after these, so an edit to the
# MIDI reader or to an encoder that changes no token trains nothing again. Encoding checks them.
lakh.muml-lakh: "c98fbc156bb6241e"
lakh.muml-maestro: "8269f104d6acc470"
lakh.sixteenth: "13e3dd3759cc2c05"
lakh.faithful: "ea4427deb12e15ee"
maestro.muml-lakh: "97a5b2a06b133805"
maestro.muml-maestro: "df0d69001269b8c2"
maestro.sixteenth: "e5dc752691668fc0"
maestro.faithful: "bdae7dfc880dd5d5"
