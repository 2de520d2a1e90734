# Each relay's --metrics-listen address. If you run none, make this [].
- targets: ["127.0.0.1:7412"]
