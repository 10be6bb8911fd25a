a: &a {user: ann}
targets:
  - <<: *a
    host: "gpu[01-03,7]"
    port: 22
    pwd:
  - b
