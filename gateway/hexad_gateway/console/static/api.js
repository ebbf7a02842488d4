// It uses the key that the console was given, and sends you there if one is needed.
SwaggerUIBundle({
  url: "../openapi.json",
  dom_id: "#docs",
  validatorUrl: null,
  requestInterceptor(request) {
    const key = sessionStorage.getItem("key");
    if (key) request.headers.Authorization ??= `Bearer ${key}`;
    return request;
  },
  responseInterceptor(response) {
    if (response.status === 401 && response.url.endsWith("/openapi.json")) location.assign("..");
    return response;
  },
});
