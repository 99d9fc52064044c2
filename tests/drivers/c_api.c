/* Makes one call through the C API, for tests/e2e/front_ends.py.
 *
 * usage: helper-c_api session [CONTEXT_SETTING]... -- [SETTING]...
 *        helper-c_api none|once|keep|no [CONTEXT_SETTING]... -- [SETTING]... -- PROGRAM [ARG]...
 *
 * The second form starts with the answer to an escalation. The output is names and values, each ended by a
 * NUL.
 */
#include <cordon.h>
#include <stdio.h>
#include <string.h>

static void put(const char* name, const char* value) {
  printf("%s%c%s%c", name, 0, value, 0);
}

/* Ends the list at its "--", and returns the next one. */
static const char** split(const char** list) {
  while (*list != NULL && strcmp(*list, "--") != 0) ++list;
  if (*list == NULL) return list;
  *list = NULL;
  return list + 1;
}

static int answer(void* word, const cordon_request* request) {
  put("question", cordon_request_prompt(request));
  if (strcmp(word, "once") == 0) return CORDON_ALLOW_ONCE;
  return strcmp(word, "keep") == 0 ? CORDON_ALLOW_FOR_SESSION : CORDON_REJECT;
}

static cordon_error* start_session(cordon_context* context, const char** settings) {
  char* id = NULL;
  cordon_error* error = cordon_session_new(context, settings, &id);
  if (error == NULL) put("session", id);
  cordon_string_free(id);
  return error;
}

static cordon_error* run(cordon_context* context, const char** settings, char* word) {
  const char** argv = split(settings);
  cordon_call* call = NULL;
  cordon_result* result = NULL;
  cordon_error* error = cordon_call_new(context, argv, settings, &call);
  if (error == NULL && strcmp(word, "none") != 0) error = cordon_call_on_approval(call, answer, word);
  if (error == NULL) error = cordon_run(call, &result);
  if (error == NULL) {
    put("result", cordon_result_json(result));
    put("stdout", cordon_result_output(result, CORDON_STDOUT, NULL));
    put("stderr", cordon_result_output(result, CORDON_STDERR, NULL));
  }
  cordon_result_free(result);
  cordon_call_free(call);
  return error;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const char** context_settings = (const char**)argv + 2;
  const char** settings = split(context_settings);
  cordon_context* context = NULL;
  cordon_error* error = cordon_open(context_settings, &context);
  if (error == NULL)
    error =
        strcmp(argv[1], "session") == 0 ? start_session(context, settings) : run(context, settings, argv[1]);
  if (error != NULL) {
    put("code", cordon_error_code(error));
    put("message", cordon_error_message(error));
  }
  cordon_error_free(error);
  cordon_close(context);
  return 0;
}
