# A server with a command line of its own. llama.cpp does the work behind it.
ARG BASE
FROM ${BASE}
RUN printf '#!/bin/bash\nset -- "${@/#--weights/-m}"; set -- "${@/#--window/-c}"; set -- "${@/#--workers/-t}"\n\
LLAMA_API_KEY=$TOY_KEY exec /app/llama-server --port 7000 "${@/#--label/-a}"\n' >/toy && chmod +x /toy
ENTRYPOINT ["/toy"]
