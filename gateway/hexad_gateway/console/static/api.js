// It uses the key that the console was given. If one is needed, the console asks and comes back.
import { authorization } from "./gateway.js";

SwaggerUIBundle({
  url: "../openapi.json",
  dom_id: "#docs",
  validatorUrl: null,
  requestInterceptor(request) {
    if (!request.headers.Authorization) Object.assign(request.headers, authorization());
    return request;
  },
  responseInterceptor(response) {
    if (response.status === 401 && response.url.endsWith("/openapi.json"))
      location.replace("../#/api");
    return response;
  },
});
