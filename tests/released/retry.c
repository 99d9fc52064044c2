/* usage: retry PROGRAM [ARG]...
 * Runs a command in a new session. If it fails on a refused write, asks on stdin about one wider retry. */
#include <cordon.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(cordon_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s: %s\n", cordon_error_code(error), cordon_error_message(error));
  cordon_error_free(error);
  exit(125);
}

static void show(void* user, int stream, const char* bytes, size_t size) {
  (void)user;
  fwrite(bytes, 1, size, stream == CORDON_STDOUT ? stdout : stderr);
}

static int ask(void* user, const cordon_request* request) {
  char line[8] = "";
  (void)user;
  printf("%sAllow once? [y/N] ", cordon_request_prompt(request));
  fflush(stdout);
  return fgets(line, sizeof line, stdin) && strcmp(line, "y\n") == 0 ? CORDON_ALLOW_ONCE : CORDON_REJECT;
}

static cordon_result* run(cordon_context* context, char** argv, const char* const* settings) {
  cordon_call* call;
  cordon_result* result;
  check(cordon_call_new(context, (const char* const*)argv, settings, &call));
  check(cordon_call_on_output(call, show, NULL));
  check(cordon_call_on_approval(call, ask, NULL));
  check(cordon_run(call, &result));
  cordon_call_free(call);
  return result;
}

int main(int argc, char** argv) {
  cordon_context* context;
  char* id;
  char session[128];
  char grant[4200];
  (void)argc;
  check(cordon_open(NULL, &context));
  check(cordon_session_new(context, (const char*[]){"workspace=.", "mode=workspace-write", NULL}, &id));
  snprintf(session, sizeof session, "session=%s", id);

  cordon_result* result = run(context, argv + 1, (const char*[]){session, NULL});
  const char* wanted = cordon_result_suggested_writes(result)[0];
  if (cordon_result_exit_code(result) != 0 && wanted != NULL) {
    snprintf(grant, sizeof grant, "escalate-write=%s", wanted);
    cordon_result_free(result);
    result =
        run(context, argv + 1, (const char*[]){session, grant, "justification=a write was refused", NULL});
  }

  const int signal = cordon_result_signal(result);
  const int status = signal != 0 ? 128 + signal : cordon_result_exit_code(result);
  cordon_result_free(result);
  cordon_string_free(id);
  cordon_close(context);
  return status;
}
