library:
  target: "{{ env_var('LIBRARY_TARGET', 'file') }}"
  outputs:
    file: {type: duckdb, path: library.duckdb}
    server:
      type: postgres
      host: "{{ env_var('LIBRARY_HOST') }}"
      port: "{{ env_var('LIBRARY_PORT') | as_number }}"
      user: "{{ env_var('LIBRARY_USER') }}"
      password: "{{ env_var('LIBRARY_PASSWORD', '') }}"
      dbname: "{{ env_var('LIBRARY_DATABASE') }}"
      schema: marts
